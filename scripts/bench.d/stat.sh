# shellcheck shell=bash disable=SC2016
# Counting and listing, where start-up is all there is to measure. perf 6.1 is the faster peer for stat.

PEER=$OLD_PERF compare '`stat true`, against perf 6.1' 4 '$PERF stat true'
compare '`stat true`' - '$PERF stat true'
compare '`stat -r 100 true`' - '$PERF stat -r 100 true'
compare '`list`' 4 '$PERF list'
compare '`list --json`' 3 '$PERF list --json'
compare '`list sw`' - '$PERF list sw'
