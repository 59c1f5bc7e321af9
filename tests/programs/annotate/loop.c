#include <stdio.h>
#include <time.h>

volatile long sink;

__attribute__((noinline)) long leaf(long x) { return x * 3 + sink; }

// Most of the time goes to the division.
__attribute__((noinline)) long hot(long count) {
  long sum = 0;
  for (long i = 0; i < count; i++) {
    if (i % 3)
      sum += leaf(i);
    else
      sum ^= i / (sink + 7);
  }
  if (sum == 42) puts("rare");
  return sum;
}

int main(void) {
  while (clock() < CLOCKS_PER_SEC / 4) hot(1000000 + sink);
  return 0;
}
