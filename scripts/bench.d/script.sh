# shellcheck shell=bash disable=SC2016
# script beyond its default layout.

build_recording
flat_recording
small_recording
compare '`script -F +pid` into a pipe, a C build' - '$PERF script -F +pid -i build.data | cat'
compare '`script --show-mmap-events --show-task-events -F comm,pid` on it' - \
  '$PERF script --show-mmap-events --show-task-events -F comm,pid -i build.data'
compare '`script --deltatime`, no call chains' - '$PERF script --deltatime -i flat.data'
compare '`script -D` on that' - '$PERF script -D -i flat.data'
compare '`script`, 300 samples with kernel frames' - '$PERF script -i small.data'
compare '`buildid-list` on the C build' - '$PERF buildid-list -i build.data'
