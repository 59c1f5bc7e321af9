# shellcheck shell=bash disable=SC2016,SC2154
# Call stacks: how true `record -g` is and what it costs, and unwinding perf's dwarf files.

python=(/usr/bin/python3 "$PROGRAMS/unwind/interpreter.py")
ripgrep=("$("$root/scripts/install-tool" ripgrep)/rg" --count-matches --no-ignore '\w+_[a-z]{3}\(|\b\d{4}\b')
samply=$("$root/scripts/install-tool" samply)/samply
cc -O2 -pthread -DMILLISECONDS=900 -o chains "$PROGRAMS/unwind/chains.c"

# search TOOL TIMES OPTION...: records ripgrep reading the system's headers so many times.
search() {
  local folders
  mapfile -t folders < <(yes /usr/include | head -n "$2")
  "$1" record -q "${@:3}" -- "${ripgrep[@]}" "${folders[@]}" >/dev/null
}
dwarf=(-N -m 16M --call-graph dwarf)
record_ripgrep() { search "$REFERENCE" 12 "${dwarf[@]}" -o "$OUT"; }
record_python() { "$REFERENCE" record -q "${dwarf[@]}" -o "$OUT" -- "${python[@]}" 6; }
record_cargo() {
  "$REFERENCE" record -q "${dwarf[@]}" -o "$OUT" -- \
    cargo build --quiet --offline --manifest-path "$root/Cargo.toml" --target-dir cargo-target -p gimli -p anyhow -p regex-lite
  rm -rf cargo-target
}

# share FILE PATTERN [THREAD]: the percentage of stacks whose functions, innermost first, end in the pattern.
share() {
  "$REFERENCE" script -i "$1" -F comm,ip,sym --no-inline --max-stack 4096 ${3:+--comms "$3"} 2>/dev/null | awk -v end="$2\$" '
    BEGIN { RS = ""; FS = "\n" }
    { chain = ""; for (i = 2; i <= NF; i++) { split($i, frame, " "); chain = chain " " frame[2] }; right += chain ~ end }
    END { printf "%.1f%%", 100 * right / NR }'
}

# both TITLE TARGET FUNCTION: a row of what the function prints for each tool.
both() { if is_chosen "$1"; then figure "$1" "$("$3" "$REFERENCE")" "$("$3" "$RPERF")" "$2"; fi; }

entry=' (_start|_*clone3?|_dl_start_user)'
known_chains() {
  "$1" record -q -N -g -o stacks.data ./chains plain
  share stacks.data ' spin middle plain main [^ ]+ [^ ]+ _start' plain
}
python_entry() { "$1" record -q -N -g -o stacks.data "${python[@]}" 3 && share stacks.data "$entry"; }
ripgrep_entry() { search "$1" 6 -N -g -o stacks.data && share stacks.data "$entry"; }
python_size() {
  local mode=auto
  [[ $1 == "$RPERF" ]] || mode=dwarf
  "$1" record -q -N --call-graph $mode -o stacks.data "${python[@]}" 3
  echo "$(($(stat -c %s stacks.data) / $("$RPERF" script -G -F period -i stacks.data | wc -l))) bytes"
}
both '`-g`: a known chain is exactly right' 99% known_chains
both '`-g` on CPython: stacks that reach the entry' 99% python_entry
both '`-g` on ripgrep: the same' 99% ripgrep_entry
both 'File size for each true stack of CPython (perf: dwarf)' '400 bytes' python_size

# lost TITLE TARGET UID LOCKED_KIB: the samples lost at 4 kHz with every core busy.
lost() {
  is_chosen "$1" || return 0
  local folder
  folder=$(mktemp -d) && chmod 777 "$folder" && cp "$RPERF" "$folder/rperf" && cp chains "$folder"
  (cd "$folder" && HOME=$folder XDG_CACHE_HOME='' setpriv --reuid "$3" --regid "$3" --clear-groups bash -c 'ulimit -l "$0"
    ./rperf record -q -g -F 4000 -o lost.data -- sh -c "for _ in \$(seq \$(nproc)); do ./chains plain recursion sorting & done; wait"' "$4")
  figure "$1" - "$("$RPERF" script -f -G -F event --show-lost-events -i "$folder/lost.data" 2>/dev/null |
    awk '/LOST/ { lost += $NF; next } { kept++ } END { printf "%d of %d", lost, lost + kept }')" "$2"
  rm -rf "$folder"
}
lost 'Lost samples at 4 kHz, every core busy, as root' 0 0 8192
lost 'Lost as a plain user' 0 65534 8192
lost 'Lost under `ulimit -l 64`' 'under 0.1%' 65534 64

# The workload times itself, and the middle one of three runs counts.
slowdown() {
  rm -f control answers && mkfifo control answers
  for _ in 1 2 3; do
    "$1" record -q -N "$stacks" -F 4000 -D -1 --control fifo:control,answers -o stacks.data \
      /usr/bin/python3 "$PROGRAMS/unwind/slowdown.py" control answers 2>/dev/null
  done | sort -n | sed -n 2p
}
stacks=-g
both 'Workload slowdown with `-g` at 4 kHz' 5% slowdown
stacks=--call-graph=fp
both 'Workload slowdown with `--call-graph fp`' 'no more than perf' slowdown
stacks=--period
both 'Workload slowdown with no call stacks' - slowdown

recording ripgrep-dwarf.data record_ripgrep
recording python-dwarf.data record_python
recording cargo-dwarf.data record_cargo
compare '`script` with inline frames, a dwarf file of ripgrep' 10 '$PERF script -i ripgrep-dwarf.data'
compare '`script`, a dwarf file of CPython' 5 '$PERF script -i python-dwarf.data'
compare '`report --stdio`, a dwarf file of a cargo build' 10 '$PERF report --stdio -i cargo-dwarf.data'
for program in python cargo; do
  PEER=$samply compare "Unwinding alone, $program (the peer is \`samply import\`)" - \
    "\$PERF report --stdio --sort dso -g none --no-inline -i $program-dwarf.data" \
    "\$PERF import --save-only -o samply.json $program-dwarf.data"
done
