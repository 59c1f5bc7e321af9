# shellcheck shell=bash disable=SC2016
# Tracepoints.

# Seven formats, with flags, symbols, arrays and strings among their fields.
trace_events() {
  "$REFERENCE" record -q -m 64M -o "$OUT" \
    -e 'raw_syscalls:*,syscalls:sys_enter_openat,kmem:kmem_cache_alloc,kmem:kmem_cache_free,kmem:kfree,sched:sched_switch' \
    bash -c 'for ((i = 0; i < 25000; i++)); do read -r </proc/self/comm; done'
}

recording tracepoints.data trace_events
compare '`script`, 1 M tracepoint samples' 5 '$PERF script -i tracepoints.data'
compare '`report --stdio -s trace` on it' - '$PERF report --stdio -s trace -i tracepoints.data'
