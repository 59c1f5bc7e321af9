# shellcheck shell=bash disable=SC2016
# The costly options of report, and the other forms of a recording, on a shell and an interpreter.

# record_mixed OPTION...: about 250,000 samples.
record_mixed() {
  "$REFERENCE" record -q -N -F 25000 -m 16M "$@" -- sh -c '
    timeout 5 bash -c "while :; do for i in {1..999}; do printf -v text %s \"\${i//1/one}\"; done; done" &
    timeout 5 perl -e "while (1) { my %seen = map { \$_ => 1 } 1 .. 999; join q(), sort keys %seen }"; wait; true'
}
record_plain() { record_mixed -g --sample-cpu -o "$OUT"; }
record_zstd() { record_mixed -g -z -o "$OUT"; }
record_pipe() { record_mixed -g -o - >"$OUT"; }
record_faults() {
  "$REFERENCE" record -q -N -m 64M -e page-faults -c 1 -d -W -o "$OUT" -- perl -e 'for (1 .. 8) { my $text = "x" x 64e6; undef $text }'
}
recording mixed.data record_plain
recording mixed-zstd.data record_zstd
recording mixed-pipe.data record_pipe
recording faults.data record_faults

for options in '--sort pid,cpu,time,dso' '--sort srcline --no-children -g none' '--hierarchy' '-g fractal' \
  '-g folded --no-children' '--comms perl --dsos libc.so.6' '--cpu 0' '--parent malloc' '--stats'; do
  compare "\`report $options\`" 3 "\$PERF report --stdio -i mixed.data $options"
done
compare '`report` of a zstd file' 3 '$PERF report --stdio -i mixed-zstd.data'
compare '`report` from a pipe' 3 'cat mixed-pipe.data | $PERF report --stdio'
compare '`report --mem-mode`, page faults' 3 '$PERF report --stdio --mem-mode -i faults.data'
