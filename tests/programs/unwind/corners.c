// Stacks that are easy to get wrong. Build with -fno-toplevel-reorder and no alignment of functions.
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))

static volatile long sink;

static int is_running(void) {
    return clock() < CLOCKS_PER_SEC / 5;
}

KEEP void spin(void) {
    while (is_running())
        for (int round = 0; round < 1000000; round++)
            sink += round;
    _exit(0);
}

KEEP void handler(int signal) {
    spin();
    sink = signal;
}

// The signal comes at the first instruction of `victim`, which directly follows the last of `innocent`.
KEEP void innocent(void) {
    sink = 1;
}

KEEP int victim(int *nowhere) {
    return *nowhere;
}

KEEP __attribute__((cold)) void rare(void) {
    spin();
    sink++;
}

// The compiler moves the call into `split.cold`.
KEEP void split(int is_rare) {
    if (is_rare) {
        rare();
        sink++;
    }
    sink++;
}

KEEP void jumping(void) {
    static jmp_buf place;
    while (is_running())
        for (volatile int round = 0; round < 100000; round++)
            if (!_setjmp(place))
                _longjmp(place, 1);
}

#ifdef __x86_64__
// A loop at a label, in a function with no tables, above the return addresses that `descend` has left behind.
void labelled(void);
__asm__(".text; .type labelled, @function; labelled: sub $16, %rsp; mov $400000000, %rax;"
        "again: dec %rax; jnz again; add $16, %rsp; ret; .size labelled, . - labelled");
#else
KEEP void labelled(void) {}
#endif

KEEP void descend(int levels) {
    if (levels)
        descend(levels - 1);
    sink++;
}

KEEP void _PyEval_EvalFrameDefault(void) {
    spin();
    sink++;
}

// As `python -X perf` does on x86-64: sub $8, %rsp; call *%rdi; add $8, %rsp; ret
KEEP void interpret(void) {
    const char trampoline[] = "\x48\x83\xec\x08\xff\xd7\x48\x83\xc4\x08\xc3";
    void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ((void (*)(void (*)(void)))memcpy(code, trampoline, sizeof trampoline))(_PyEval_EvalFrameDefault);
    sink++;
}

int main(int argc, char **argv) {
    signal(SIGSEGV, handler);
    if (!strcmp(argv[argc - 1], "signal"))
        sink = victim(NULL);
    split(!strcmp(argv[argc - 1], "cold"));
    if (!strcmp(argv[argc - 1], "python"))
        interpret();
    descend(3);
    if (!strcmp(argv[argc - 1], "label"))
        labelled();
    else
        jumping();
    sink++;
}
