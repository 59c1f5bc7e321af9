# shellcheck shell=bash disable=SC2016,SC2154
# Flame graphs, comparisons and exports.

build_recording
flat_recording
small_recording
INFERNO=$("$root/scripts/install-tool" inferno)
export INFERNO
folded='$PERF script -i build.data | $INFERNO/inferno-collapse-perf'
compare '`flamegraph` of a C build, against `perf script` and inferno' 12 \
  '$PERF flamegraph -i build.data -o build.svg' "$folded"' | $INFERNO/inferno-flamegraph >build.svg'
compare '`flamegraph` of 300 samples' 3 '$PERF flamegraph -i small.data -o small.svg' \
  '$PERF script -i small.data | $INFERNO/inferno-collapse-perf | $INFERNO/inferno-flamegraph >small.svg'
compare '`export --format folded`' 3 '$PERF export --format folded -i build.data' "$folded"
# These viewers take the text of perf script.
compare '`export --format speedscope`, against `perf script`' 3 '$PERF export --format speedscope -i build.data' \
  '$PERF script -i build.data'
compare '`export --format firefox`, against `perf script -F +pid`' 3 '$PERF export --format firefox -i build.data' \
  '$PERF script -F +pid -i build.data'
compare '`export --format pprof`, against `perf script`' 3 '$PERF export --format pprof -i build.data' \
  '$PERF script -i build.data'
compare '`diff`, with call chains' 3 '$PERF diff build.data build.data'
compare '`diff`, without' 3 '$PERF diff flat.data flat.data'
