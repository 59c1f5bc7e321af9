# shellcheck shell=bash disable=SC2016
# Ten times the samples, with the same stacks. The column for perf holds rperf on the smaller file.

record_calls() {
  "$RPERF" record -q -m 256M -e raw_syscalls:sys_enter --call-graph fp -o "$OUT" -- \
    dd if=/dev/zero of=/dev/null bs=1 count=$(($1 / 2)) status=none
}
shown() { awk '{ printf "%.2f s, %.0f MB", $1 / 1e6, $2 / 1024 }'; }

for command in 'report --stdio --sort comm,dso,symbol' script; do
  title="\`$command\`: 1.5 M samples, then 15 M"
  is_chosen "$title" || continue
  recording calls.data record_calls 1500000
  recording calls-tenfold.data record_calls 15000000
  # Both files are in the page cache for every run.
  cat calls.data calls-tenfold.data >/dev/null
  figure "$title" "$(median "$RPERF" "\$PERF $command -i calls.data" | shown)" \
    "$(median "$RPERF" "\$PERF $command -i calls-tenfold.data" | shown)" 'linear time; under 300 MB'
done
