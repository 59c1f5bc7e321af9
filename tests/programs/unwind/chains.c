// Call chains that are known by construction. Each argument names a case, which runs under that thread name.
#define _GNU_SOURCE
#include <alloca.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifndef MILLISECONDS
#define MILLISECONDS 150
#endif

// One frame that keeps its name. With `BARRIER` after a call, that is no tail call.
#define FRAME __attribute__((noipa))
#define BARRIER __asm__ volatile("" ::: "memory")

static volatile sig_atomic_t is_over;
static volatile long sink;
static const char *current, *program;

static void end(int signal) { is_over = signal; }

static void begin(void) {
    struct itimerval timer = {.it_value.tv_usec = MILLISECONDS * 1000};
    is_over = 0;
    signal(SIGPROF, end);
    setitimer(ITIMER_PROF, &timer, NULL);
    prctl(PR_SET_NAME, current);
}

FRAME long leaf(long value) { return value * 3 + 1; }

// Nearly all prologue and epilogue.
FRAME long step(long a, long b, long c) { return leaf(a) + leaf(b) + leaf(c); }

FRAME void spin(void) {
    begin();
    while (!is_over) sink = step(sink, 2, 3);
    prctl(PR_SET_NAME, "between");
}

FRAME void middle(void) { spin(); BARRIER; }
FRAME void plain(void) { middle(); BARRIER; }

FRAME int compare(const void *a, const void *b) { return (int)(leaf(*(const int *)a) - leaf(*(const int *)b)); }

FRAME void sorting(void) {
    static int numbers[200];
    begin();
    while (!is_over) qsort(numbers, 200, sizeof *numbers, compare);
}

FRAME void handler(int signal) { spin(); sink = signal; }

FRAME void signalled(void) {
    signal(SIGUSR1, handler);
    raise(SIGUSR1);
    BARRIER;
}

FRAME void small(int depth) {
    volatile char frame[32];
    frame[0] = 1;
    if (depth > 1) small(depth - 1); else spin();
    sink = frame[0];
}

FRAME void large(int depth) {
    volatile char frame[1008];
    frame[0] = 1;
    if (depth > 1) large(depth - 1); else spin();
    sink = frame[0];
}

FRAME void recursion(void) { small(300); BARRIER; }
FRAME void overflow(void) { large(300); BARRIER; }
FRAME void beyond(void) { large(80); BARRIER; }

FRAME void *worker(void *argument) { spin(); return argument; }

FRAME void threads(void) {
    pthread_t thread[2];
    for (int i = 0; i < 2; i++) pthread_create(&thread[i], NULL, worker, NULL);
    for (int i = 0; i < 2; i++) pthread_join(thread[i], NULL);
}

#ifndef STATIC
FRAME void loaded(void) {
    void *library = dlopen("./plugin", RTLD_NOW);
    ((void (*)(void (*)(void)))dlsym(library, "in_plugin"))(spin);
    dlclose(library);
}
#endif

// Its last instruction is a call, whose return address belongs to whatever comes next.
FRAME __attribute__((noreturn)) void last_words(void) { spin(); _exit(0); }
FRAME __attribute__((noreturn)) void child(void) { last_words(); }

FRAME void forked(void) {
    if (fork() == 0) child();
    wait(NULL);
}

FRAME void executed(void) {
    if (fork() == 0) _exit(execl(program, program, "replaced", NULL));
    wait(NULL);
}

FRAME void replaced(void) { spin(); BARRIER; }

FRAME void vdso(void) {
    struct timespec now;
    begin();
    while (!is_over) clock_gettime(CLOCK_MONOTONIC, &now);
}

FRAME void plt(void) {
    static const char *volatile empty = "";
    begin();
    while (!is_over) sink = (long)strlen(empty);
}

// On x86-64 only an expression can describe this frame.
FRAME void realigned(void) {
    volatile char aligned[64] __attribute__((aligned(64)));
    volatile char *more = alloca(16 + (sink & 16));
    aligned[0] = more[0] = 1;
    spin();
    sink = aligned[0];
}

FRAME void generated(void) {
#ifdef __aarch64__
    // stp x29, x30, [sp, #-16]!; mov x29, sp; blr x0; ldp x29, x30, [sp], #16; ret
    static const unsigned code[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#else
    // push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret
    static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
#endif
    char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, code, sizeof code);
    __builtin___clear_cache(page, page + sizeof code);
    ((void (*)(void (*)(void)))page)(spin);
    BARRIER;
}

#define CASE(name) {#name, name}

static const struct { const char *name; void (*run)(void); } cases[] = {
    CASE(plain), CASE(sorting), CASE(signalled), CASE(recursion), CASE(overflow), CASE(beyond), CASE(threads),
    CASE(forked), CASE(executed), CASE(replaced), CASE(vdso), CASE(plt), CASE(realigned), CASE(generated),
#ifndef STATIC
    CASE(loaded),
#endif
};

int main(int count, char **arguments) {
    program = arguments[0];
    for (int i = 1; i < count; i++) {
        current = arguments[i];
        for (size_t j = 0; j < sizeof cases / sizeof *cases; j++)
            if (strcmp(cases[j].name, current) == 0) cases[j].run();
        prctl(PR_SET_NAME, "between");
    }
    return 0;
}
