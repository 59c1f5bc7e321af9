// Computes until it is killed. The argument says where: user (the default), both (also in the kernel), jit, or late,
// which starts a second thread when a byte arrives on standard input.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void stir(unsigned long round) {
    sink = sink * 31 + round;
}

__attribute__((noinline)) void inner(unsigned long rounds) {
    for (unsigned long round = 0; round < rounds; round++)
        stir(round);
}

void minor(void) __asm__("_ZN4work5minorEv");
__attribute__((noinline)) void minor(void) {
    for (int round = 0; round < 20000; round++)
        sink ^= round;
}

__attribute__((noinline)) void outer(void) {
    inner(200000);
    minor();
    sink++;
}

static void *late(void *unused) {
    pthread_setname_np(pthread_self(), "late");
    for (;;)
        outer();
    return unused;
}

static void run_generated_loop(void) {
#ifdef __x86_64__
    const char loop[] = "\xeb\xfe";
#else
    const char loop[] = "\x00\x00\x00\x14";
#endif
    char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, loop, sizeof loop);
    __builtin___clear_cache(code, code + sizeof loop);
    printf("%lx 10 generated_loop\n", (unsigned long)code);
    fflush(stdout);
    ((void (*)(void))code)();
}

int main(int argc, char **argv) {
    static char block[1 << 20];
    const char *mode = argc > 1 ? argv[1] : "";
    int zeros = open("/dev/zero", O_RDONLY), is_waiting = !strcmp(mode, "late");
    pthread_t thread;
    alarm(300);
    fcntl(0, F_SETFL, O_NONBLOCK);
    if (!strcmp(mode, "jit"))
        run_generated_loop();
    puts("ready");
    fflush(stdout);
    for (;;) {
        outer();
        if (is_waiting && read(0, block, 1) == 1)
            is_waiting = pthread_create(&thread, NULL, late, NULL);
        for (int count = 0; count < 8 && !strcmp(mode, "both"); count++)
            sink += read(zeros, block, sizeof block) + syscall(SYS_getpgid, count % 2);
    }
}
