/* Workloads for the tests of record. Times are CPU time, so that sample counts hold on a loaded machine.
 *
 *   spin MS         computes
 *   deep N MS       computes on N threads, each under 24 KB of stack
 *   idle N          starts N threads that wait and prints "ready"; then, for each line on standard input,
 *                   computes that many ms on a new thread and prints "done"
 *   chain N         starts N threads, each from the one before, which at SIGUSR1 call getppid 10 times and end
 *   load-bpf        loads a BPF program named rperf_probe, then does as "idle 0"
 */
#define _GNU_SOURCE
#include <linux/bpf.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned long sink;
static sem_t go, finished;

static long used_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

__attribute__((noinline, noclone)) void *compute(void *ms) {
    for (long end = used_ms() + (long)ms; used_ms() < end;)
        for (int i = 0; i < 200000; i++) sink += i;
    return NULL;
}

static void *deep(void *ms) {
    volatile char frame[24 << 10];
    memset((char *)frame, 1, sizeof frame);
    compute(ms);
    return (void *)(long)frame[0];
}

static void *idle(void *unused) {
    for (;;) pause();
    return unused;
}

static pthread_t start(void *(*function)(void *), long argument) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 128 << 10);
    if (pthread_create(&thread, &attributes, function, (void *)argument)) exit(2);
    return thread;
}

static void *chain(void *left) {
    usleep(300);
    if ((long)left > 1) start(chain, (long)left - 1);
    else puts("started");
    sem_wait(&go);
    for (int i = 0; i < 10; i++) getppid();
    sem_post(&finished);
    return NULL;
}

static void load_bpf(void) {
    struct bpf_insn code[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K}, {.code = BPF_JMP | BPF_EXIT}};
    union bpf_attr program;
    memset(&program, 0, sizeof program);
    program.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
    program.insn_cnt = 2;
    program.insns = (unsigned long)code;
    program.license = (unsigned long)"MIT";
    strcpy(program.prog_name, "rperf_probe");
    if (syscall(SYS_bpf, BPF_PROG_LOAD, &program, sizeof program) < 0) exit(3);
}

int main(int argc, char **argv) {
    const char *mode = argv[1];
    long number = argc > 2 ? atol(argv[2]) : 0;
    setlinebuf(stdout);
    if (!strcmp(mode, "spin")) {
        compute((void *)number);
    } else if (!strcmp(mode, "deep")) {
        pthread_t *threads = calloc(number, sizeof *threads);
        for (long i = 0; i < number; i++) threads[i] = start(deep, atol(argv[3]));
        for (long i = 0; i < number; i++) pthread_join(threads[i], NULL);
    } else if (!strcmp(mode, "chain")) {
        sigset_t release;
        int signal;
        sigemptyset(&release);
        sigaddset(&release, SIGUSR1);
        pthread_sigmask(SIG_BLOCK, &release, NULL);
        sem_init(&go, 0, 0);
        sem_init(&finished, 0, 0);
        start(chain, number);
        puts("ready");
        sigwait(&release, &signal);
        for (long i = 0; i < number; i++) sem_post(&go);
        for (long i = 0; i < number; i++) sem_wait(&finished);
    } else {
        if (!strcmp(mode, "load-bpf")) load_bpf();
        for (long i = 0; i < number; i++) start(idle, 0);
        puts("ready");
        for (long ms; scanf("%ld", &ms) == 1; puts("done")) pthread_join(start(compute, ms), NULL);
    }
    return 0;
}
