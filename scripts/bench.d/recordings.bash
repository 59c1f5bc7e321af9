# shellcheck shell=bash
# Recordings that several areas use, all made by the reference perf. Each function makes its file if it is missing.

# 5,000 small C files, each compiled by a shell, the driver, the compiler and the assembler.
record_build() {
  local folder number
  folder=$(mktemp -d)
  for number in $(seq 5000); do
    cat >"$folder/$number.c" <<EOF
#include <stddef.h>
int sum_$number(const int *values, size_t count) {
  int sum = $number;
  for (size_t i = 0; i < count; i++) sum += values[i] % $((number % 7 + 2)) ? values[i] : sum / 3;
  return sum;
}
EOF
  done
  # shellcheck disable=SC2016
  printf 'all: $(patsubst %%.c,%%.o,$(wildcard *.c))\n%%.o: %%.c\n\t@cc -O2 -c $< && true\n' >"$folder/Makefile"
  "$REFERENCE" record -q -a -g -F 15000 -o "$OUT" -- make -s -C "$folder" -j2
  rm -rf "$folder"
}
build_recording() { recording build.data record_build; }

# An interpreter and a compressor, with no call chains.
record_flat() {
  "$REFERENCE" record -q -F 40000 -o "$OUT" -- sh -c '
    timeout 20 python3 -c "
import json, re
while True: re.findall(r\"\d+\", json.dumps([{str(i): i * 1.5} for i in range(999)]))" &
    timeout 20 sh -c "while tar -cf - /usr/include 2>/dev/null | gzip >/dev/null; do :; done"; wait; true'
}
flat_recording() { recording flat.data record_flat; }

record_small() {
  "$REFERENCE" record -q -g -o "$OUT" -- timeout --preserve-status 0.075 sh -c 'exec dd if=/dev/zero of=/dev/null' || true
}
small_recording() { recording small.data record_small; }
