# shellcheck shell=bash disable=SC2016
# The main job: record, report and script.

build_recording
flat_recording
small_recording
compare '`report --stdio`, a C build, `-a -g`' 20/6 '$PERF report --stdio -i build.data'
compare 'the same with `--no-children -g none`' 8 '$PERF report --stdio --no-children -g none -i build.data'
compare '`script` on it' 10 '$PERF script -i build.data'
compare '`report --stdio`, no call chains' 10 '$PERF report --stdio -i flat.data'
compare '`script` on that' 8 '$PERF script -i flat.data'
compare '`report --stdio`, 300 samples with kernel frames' 4 '$PERF report --stdio -i small.data'
compare '`record true`' 20 '$PERF record -o true.data true'
