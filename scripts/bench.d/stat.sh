# shellcheck shell=bash disable=SC2016,SC2154
# Counting and listing, where start-up is all there is to measure. perf 6.1 is the faster peer for stat.

cc -O2 -o launcher "$PROGRAMS/workloads/launcher.c"
PEER=$OLD_PERF compare '`stat true`, against perf 6.1' 4 '$PERF stat true'
PEER=$OLD_PERF compare 'The same 100 times, with no shell' 4 './launcher $PERF stat true'
title='Once, with the static binary of the release archive'
if is_chosen "$title"; then
  mkdir -p static && tar -xf "$("$root/scripts/release" static)" -C static --strip-components 1 && sync
  RPERF=static/bin/rperf PEER=$OLD_PERF compare "$title" 4 '$PERF stat true'
fi
compare '`stat true`' - '$PERF stat true'
compare '`stat -r 100 true`' - '$PERF stat -r 100 true'
compare 'The same against only starting `true` 100 times' - './launcher true' '$PERF stat -r 100 true'
compare '`list`' 4 '$PERF list'
compare '`list --json`' 3 '$PERF list --json'
compare '`list sw`' - '$PERF list sw'
