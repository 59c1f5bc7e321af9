// One thread sleeps 300 ms and computes for 100 ms of CPU time, as many times as the argument says.
// Another, named "forever", blocks for good.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noipa))

static volatile long sink;

FRAME void nap(void) {
    usleep(300000);
    sink = 0;
}

static long cpu_milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

FRAME void compute(void) {
    for (long end = cpu_milliseconds() + 100; cpu_milliseconds() < end;)
        for (int i = 0; i < 100000; i++) sink = i;
}

FRAME void stuck(void) {
    pause();
    sink = 0;
}

FRAME void *forever(void *argument) {
    prctl(PR_SET_NAME, "forever");
    stuck();
    return argument;
}

int main(int count, char **arguments) {
    pthread_t thread;
    pthread_create(&thread, NULL, forever, NULL);
    for (int rounds = count > 1 ? atoi(arguments[1]) : 1; rounds > 0; rounds--) {
        nap();
        compute();
    }
    return 0;
}
