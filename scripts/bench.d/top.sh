# shellcheck shell=bash disable=SC2016,SC2154
# What `top` costs while it runs. ONLY=minutes adds the ten-minute run, which is otherwise left out.

# on_terminal SECONDS LINE: runs the line on a pseudo-terminal, and types q after that time.
on_terminal() {
  (sleep "$1" && while printf q; do sleep 0.2; done) 2>/dev/null |
    TERM=xterm script --quiet --command "stty rows 50 cols 150; $2" /dev/null >/dev/null || true
}

# cost TOOL OPTIONS: its CPU time and peak memory over ten seconds, beside a busy CPython process.
cost() {
  /usr/bin/python3 "$PROGRAMS/unwind/interpreter.py" 60 &
  local python=$!
  on_terminal 10 "/usr/bin/time -f '%U %S %M' -o cost.txt $1 top ${2/PID/$python}"
  kill "$python"
  awk 'END { printf "%.2f s, %.0f MB\n", $1 + $2, $3 / 1024 }' cost.txt
}

middle_cost() { for _ in 1 2 3; do cost "$@"; done | sort -n | sed -n 2p; }

# costs TITLE OPTIONS TARGET
costs() { if is_chosen "$1"; then figure "$1" "$(middle_cost "$REFERENCE" "$2")" "$(middle_cost "$RPERF" "$2")" "$3"; fi; }

costs 'CPU time of ten seconds of `top`, with CPython busy' '' '1/2 of the time'
costs 'The same for `top -g`' -g '1/4 of the time'
costs 'The same for `top -g -p`' '-g -p PID' '1/4 of the time'

# Its resident megabytes after each two minutes.
growth() {
  while sleep 0.02; do /bin/true; done &
  local forks=$! sizes=()
  on_terminal 605 "echo \$\$ >top.pid; exec $RPERF top -g -s pid,dso,symbol" &
  for _ in 1 2 3 4 5; do
    sleep 120
    sizes+=("$(awk '/^VmRSS/ { printf "%.0f", $2 / 1024 }' "/proc/$(<top.pid)/status")")
  done
  kill "$forks"
  wait
  echo "${sizes[*]} MB"
}
title='Memory of `top -g` over ten minutes, beside a loop of short processes'
if [[ -n ${ONLY:-} ]] && is_chosen "$title"; then figure "$title" - "$(growth)" flat; fi

# answers FILE KEY...: for each key, the milliseconds until the browser has finished drawing.
answers() {
  local key start last
  coproc TERM=xterm script --quiet --command "stty rows 50 cols 150; $RPERF report -i $1" /dev/null
  while read -r -N 1 -t 2 -u "${COPROC[0]}" _; do :; done
  for key in "${@:2}"; do
    start=${EPOCHREALTIME/./} last=$start
    printf %b "$key" >&"${COPROC[1]}"
    while read -r -d $'\e' -t 0.5 -u "${COPROC[0]}" _; do last=${EPOCHREALTIME/./}; done
    echo $(((last - start) / 1000))
  done
  printf Q >&"${COPROC[1]}"
  wait
}
record_many() {
  cc -O1 -fno-omit-frame-pointer -o many "$PROGRAMS/browser/many.c"
  "$RPERF" record -q -e page-faults -c 1 -m 64M --call-graph fp -o "$OUT" ./many
}
title='The slowest answer to a key with 100,000 rows: moving, trees, zooms, filter, flame graph, callers'
if is_chosen "$title"; then
  recording many.data record_many
  keys=('\e[6~' '\e[F' '\e[H' + E C '\e[B' d t '\e[D' '\e[D' / 7 7 '\r' '\e[D' '\r' q g '\e[B' q b q)
  answers many.data "${keys[@]}" >answers.txt
  figure "$title" - "$(sort -n answers.txt | tail -1) ms" '50 ms'
fi
