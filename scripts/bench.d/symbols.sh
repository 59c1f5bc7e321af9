# shellcheck shell=bash disable=SC2016
# Annotation and source lines.

# A program with thousands of C++ functions, and one with line tables.
record_node() {
  "$REFERENCE" record -q -N -e cpu-clock:u -F 20000 -o "$OUT" -- node -e '
    for (let i = 0; i < 3e5; i++) JSON.parse(JSON.stringify({ i, text: "x".repeat(i % 99).split("x") }))'
}
record_loop() {
  cc -O2 -g -no-pie "$PROGRAMS/annotate/loop.c" -o loop
  "$REFERENCE" record -q -N -e cpu-clock:u -F 20000 -o "$OUT" -- ./loop
}
recording node.data record_node
recording loop.data record_loop

compare '`annotate --stdio`, one small function' - '$PERF annotate --stdio -i loop.data hot'
compare '`annotate --stdio`, the functions of node above 0.5%' 3 '$PERF annotate --stdio --percent-limit 0.5 -i node.data'
compare '`report --stdio`, C++ names from node' 3 '$PERF report --stdio -i node.data'
