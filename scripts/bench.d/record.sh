# shellcheck shell=bash disable=SC2016
# Recording: starting and ending.

compare '`record -g true`' - '$PERF record -g -o true.data true'
compare '`record -a -g true`' - '$PERF record -a -g -o true.data true'
compare '`record` of a tracepoint, on `true`' - '$PERF record -e sched:sched_switch -o true.data true'
