#!/usr/bin/env bash
# The steps of tests/guest/trace. It changes the kernel's tracing state, so it runs only in a guest.
set -u
[[ $(</proc/cmdline) == *'panic=-1 mitigations=off'* ]] || { echo "run this with scripts/guest" >&2; exit 2; }

kind=$1 results=$PWD tracefs=/sys/kernel/tracing
# Reading the shared folder would fill the traces with calls of its own.
mkdir /tmp/work && cp reader /tmp/work && ln -s "$PWD/rperf" /tmp/work && cd /tmp/work || exit

step() {
  local name=$1
  shift
  "$@" >"$name.out" 2>"$name.err"
  echo $? >"$name.status"
  # Shows where a run that timed out had got to.
  echo "$name ended at $SECONDS s" >&2
}

ftrace() { step "$1" ./rperf ftrace "${@:2}"; }

state() (
  cd $tracefs || exit
  grep -s '' current_tracer tracing_on tracing_cpumask tracing_thresh max_graph_depth set_ftrace_* set_graph_* options/*
  ls instances
)

# Waits for a file to hold some text.
await() { for _ in {1..600}; do grep -q "$1" "$2" 2>/dev/null && return; sleep 0.1; done; }

# Starts a graph of the looping reader, and waits until it shows a call.
start_tracing() {
  ./rperf ftrace -T vfs_read -T ksys_read -G ksys_read --graph-opts depth=2,tail -p "$looper" >"$1.out" 2>"$1.err" &
  tracer=$!
  await ksys_read "$1.out"
}

await_clean() { for _ in {1..100}; do [[ $(state) == "$(<before.out)" ]] && break; sleep 0.1; done; }

./reader loop &
looper=$!

# Settings that somebody left behind, which must neither show in a trace nor be lost.
echo vfs_write >$tracefs/set_graph_function
echo 9 >$tracefs/max_graph_depth
echo vfs_open >$tracefs/set_ftrace_filter
echo 1 >$tracefs/options/funcgraph-abstime
step before state

ftrace first -T ksys_read ./reader 1
step first-size cat $tracefs/buffer_size_kb
ftrace graph -G ksys_read --graph-opts noirqs ./reader 5
ftrace latency latency -T ksys_read ./reader 200
ftrace unknown -G ksys_raed ./reader 1

start_tracing killed
ftrace second -G ksys_write ./reader 1
kill -9 $tracer
wait $tracer 2>/dev/null
await_clean
step after-kill state

case $kind in
old)
  echo function >$tracefs/current_tracer
  ftrace busy -G ksys_read ./reader 1
  echo nop >$tracefs/current_tracer
  echo unread >$tracefs/trace_marker
  ftrace unread -G ksys_read ./reader 1
  : >$tracefs/trace
  ftrace stacks -T ksys_read --func-opts call-graph,irq-info ./reader 1
  step size-before cat $tracefs/buffer_size_kb
  ftrace sized -m 64K -T vfs_read -T ksys_read -G ksys_read ./reader 1
  step size-after cat $tracefs/buffer_size_kb
  ;;
retval)
  ftrace retval -T do_sys_openat2 -T do_filp_open -G do_sys_openat2 --graph-opts retval ./reader open
  ftrace retval-hex -T do_sys_openat2 -T do_filp_open -G do_sys_openat2 --graph-opts retval-hex ./reader open
  ftrace errors --graph-opts errors ./reader 1 open
  SYSFS_PATH=$results/sys ftrace errors-btf -G do_sys_openat2 --graph-opts errors ./reader 1 open
  echo 1 >$tracefs/options/funcgraph-retval
  ftrace enabled -T do_sys_openat2 -T do_filp_open -G do_sys_openat2 ./reader open
  step still-enabled cat $tracefs/options/funcgraph-retval
  echo 0 >$tracefs/options/funcgraph-retval

  # This kernel patches its few functions quickly, so the options that need nothing newer are tried here.
  ftrace function trace -T ksys_read -T 'vfs_re*' -N vfs_read ./reader 3 fork
  ftrace inherit -T ksys_read --inherit ./reader 3 fork
  ftrace stacks -T ksys_read --func-opts call-graph,irq-info ./reader 1
  ftrace tracer -t function_graph -T ksys_read ./reader 2
  ftrace nograph -G ksys_read -g vfs_read ./reader 1
  ftrace depth -G ksys_read --graph-opts depth=1 ./reader 2
  ftrace thresh -G '*_sys_clock_nanosleep' -G ksys_read --graph-opts thresh=40000 ./reader 2 nap
  ftrace awake profile -T '*_sys_clock_nanosleep' --graph-opts nosleep-time,depth=1 ./reader nap nap nap nap
  ftrace asleep profile -T '*_sys_clock_nanosleep' --graph-opts depth=1 ./reader nap nap nap nap
  ftrace delay -D 2000 -T ksys_read ./reader 5 late 2
  ftrace pid -T ksys_read -p $looper ./reader late
  ftrace tid -T ksys_read --tid $looper ./reader late
  ftrace all -T ksys_read -a ./reader nap nap 1
  ftrace cpu -T ksys_read -C 1 bash -c 'taskset 1 ./reader 50; taskset 2 ./reader 50'
  ftrace verbose -v -T ksys_read ./reader 1
  ftrace named -T ksys_read -T schedule -a ./reader name nap 1 nap 1
  ftrace lossy -m 8K -t function ./reader 20000
  ftrace no-command -T ksys_read ./missing
  step closed bash -c './rperf ftrace -t function -a | head -n 20'
  step looper echo $looper
  step switched-off bash -c "echo 0 >/proc/sys/kernel/ftrace_enabled; ./rperf ftrace -T ksys_read true"
  echo 1 >/proc/sys/kernel/ftrace_enabled
  for key in total avg max count; do ftrace profile-$key profile -s $key -T 'vfs_*' -T 'ksys_*' ./reader 7; done
  ftrace profile-name profile -s name -m 4M -G ksys_read -g rw_verify_area -N read_zero ./reader 7
  ftrace latency-pid latency -n --hide-empty -T ksys_read -p $looper ./reader late

  ./rperf ftrace -T ksys_read -p $looper >orphan.out &
  await ksys_read orphan.out
  instance=$(ls $tracefs/instances)
  kill -9 "${instance#rperf-}" $!
  wait $! 2>/dev/null
  step orphan-on cat "$tracefs/instances/$instance/tracing_on"
  ftrace after-orphan -T ksys_read ./reader 1

  # With its watcher gone, rperf restores the settings itself.
  start_tracing interrupted
  instance=$(ls $tracefs/instances)
  kill -9 "${instance#rperf-}"
  kill -TERM $tracer
  wait $tracer
  echo $? >interrupted.status
  ;;
new)
  ftrace layout -T vfs_read -T rw_verify_area -T ksys_read -G ksys_read --graph-opts verbose,args,tail,noirqs ./reader 1
  ftrace profile profile -T ksys_read ./reader 3
  ftrace latency-linear latency -T ksys_read --bucket-range 300 ./reader 3
  ftrace latency-bounded latency -T ksys_read -n --bucket-range 700 --min-latency 200 --max-latency 12000 ./reader 3
  ftrace flood -t function ./reader 2000 sync
  step plain-user setpriv --reuid 65534 --regid 65534 --clear-groups ./rperf ftrace -T ksys_read true
  step namespace unshare --pid --fork --mount-proc ./rperf ftrace -T ksys_read true
  step elsewhere unshare --mount bash -c "umount $tracefs; mkdir t; mount -t tracefs t t; ./rperf ftrace -F vfs_read; ls $tracefs"
  step unmounted unshare --mount bash -c "umount $tracefs; ./rperf ftrace -F vfs_read"
  step formats awk 'FNR == 1 { print "\f" FILENAME } 1' $tracefs/events/*/*/format
  cat /sys/kernel/btf/vmlinux >btf
  ;;
esac
step after state

# Last, since perf leaves its settings behind.
if [[ $kind == new ]]; then
  step perf-graph perf ftrace -G ksys_read --graph-opts noirqs ./reader 5
  step perf-latency perf ftrace latency -T ksys_read ./reader 200
  step perf-profile perf ftrace profile -T ksys_read ./reader 3
  step perf-latency-linear perf ftrace latency -T ksys_read --bucket-range 300 ./reader 3
  step perf-latency-bounded perf ftrace latency -T ksys_read -n --bucket-range 700 --min-latency 200 --max-latency 12000 ./reader 3
  step perf-flood perf ftrace -t function ./reader 2000 sync
  cp btf "$results"
fi
kill $looper
cp ./*.out ./*.err ./*.status "$results"
