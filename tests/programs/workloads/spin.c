// A pure CPU loop under a few callers and an inlined function. The argument is its CPU time in milliseconds.
#include <stdlib.h>
#include <time.h>

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void mix(unsigned long round) {
    sink = sink * 31 + round;
}

__attribute__((noinline)) void leaf(unsigned long rounds) {
    for (unsigned long round = 0; round < rounds; round++)
        mix(round);
}

__attribute__((noinline)) void light(void) {
    leaf(100000);
    sink++;
}

__attribute__((noinline)) void heavy(void) {
    leaf(300000);
    sink++;
}

int main(int argc, char **argv) {
    clock_t end = (argc > 1 ? atol(argv[1]) : 300) * (CLOCKS_PER_SEC / 1000);
    while (clock() < end) {
        light();
        heavy();
    }
}
