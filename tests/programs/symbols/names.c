// Spends a fifth of a second in `spin`, which has two levels of inlined code. -DSPIN=other renames it.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#ifndef SPIN
#define SPIN spin
#endif

volatile long sink;

static inline __attribute__((always_inline)) void innermost(long i) { sink += i * 3, sink /= i | 1, sink ^= i, sink += 7; }
static inline __attribute__((always_inline)) void middle(long i) { innermost(i ^ 5); }

static __attribute__((noinline, noclone)) void SPIN(void) {
  for (long i = 0; i < 200000; i++) middle(i);
}

// Aliases, and symbols without a size or a type.
#define FUNCTION(name) ".type " name ",%function\n" name ":\n"
__asm__(".text\n.balign 16\n"
        ".weak weak_alias\n" FUNCTION("weak_alias") FUNCTION("local") ".skip 16\n.size weak_alias,16\n.size local,16\n"
        ".globl __global\n" FUNCTION("local_alias") FUNCTION("__global") ".skip 16\n.size __global,16\n"
        ".size local_alias,16\n"
        FUNCTION("_underscore") FUNCTION("plain") ".skip 16\n.size _underscore,16\n.size plain,16\n"
        FUNCTION("unsized_first") FUNCTION("last") ".skip 16\n"
        "label:\n.skip 16\n");

int main(int count, char **words) {
  void *(*volatile allocate)(size_t) = malloc;
  free(allocate(strlen(words[0])));
  while (clock() < CLOCKS_PER_SEC / 5) SPIN();
  // With an argument it stays until its input ends, so that a recorder can look into its container.
  if (count > 1) puts("done"), fflush(stdout), getchar();
  return 0;
}
