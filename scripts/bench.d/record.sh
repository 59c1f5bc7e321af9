# shellcheck shell=bash disable=SC2016
# Recording: starting and ending, and what it costs the workload.

compare '`record -g true`' - '$PERF record -g -o true.data true'
compare '`record -a -g true`' - '$PERF record -a -g -o true.data true'
compare '`record` of a tracepoint, on `true`' - '$PERF record -e sched:sched_switch -o true.data true'

# The shortest of five runs of a fixed amount of work under the given command, in microseconds.
shortest_work() {
  local loop='start=${EPOCHREALTIME/./}; for ((i = 0; i < 500000; i++)); do :; done; echo $((${EPOCHREALTIME/./} - start))'
  for _ in 1 2 3 4 5; do "$@" bash -c "$loop"; done | sort -n | sed -n 1p
}

slowdown() { awk -v alone="$1" -v under="$2" 'BEGIN { printf "%.1f%%", (under / alone - 1) * 100 }'; }

title='Workload slowdown at 4 kHz, `--call-graph fp`'
if is_chosen "$title"; then
  alone=$(shortest_work env)
  theirs=$(shortest_work "$REFERENCE" record -q --call-graph fp -o work.data 2>/dev/null)
  ours=$(shortest_work "$RPERF" record -q --call-graph fp -o work.data)
  figure "$title" "$(slowdown "$alone" "$theirs")" "$(slowdown "$alone" "$ours")" 'no more than perf'
fi
