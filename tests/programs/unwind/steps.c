// Single-steps itself on x86-64, and prints at every instruction what a sample would hold and the true callers.
// Output: the length and text of /proc/self/maps, then for each step 23 registers, the callers and the stack.
#define _GNU_SOURCE
#include <alloca.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#define FRAME __attribute__((noipa))

extern void *__libc_stack_end;
static volatile long sink;

// The calls in progress: where each return address is, and its value.
static uint64_t slots[256], callers[256], depth, last_pc, last_sp;

static void put(const void *bytes, uint64_t size) {
    syscall(SYS_write, 1, &size, sizeof size);
    syscall(SYS_write, 1, bytes, size);
}

static void stepped(int signal, siginfo_t *information, void *context) {
    (void)signal, (void)information;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    uint64_t pc = registers[REG_RIP], sp = registers[REG_RSP], top = *(uint64_t *)sp;
    while (depth > 0 && slots[depth - 1] < sp) depth--;
    if (sp == last_sp - 8 && top - last_pc - 2 <= 5 && top != pc) slots[depth] = sp, callers[depth++] = top;
    last_pc = pc, last_sp = sp;
    if (depth == 0) return;
    put(registers, sizeof(gregset_t));
    put(callers, depth * sizeof *callers);
    put((void *)sp, (uint64_t)__libc_stack_end + 8 - sp);
}

FRAME long leaf(long value) { return value * 3 + 1; }
FRAME long saves(long a, long b, long c) { return leaf(a) + leaf(b) + leaf(c); }
FRAME int compare(const void *a, const void *b) { return (int)saves(*(const int *)a, -*(const int *)b, 0); }

FRAME long grows(int size) {
    volatile char *more = alloca(size);
    more[0] = 1;
    return saves(more[0], 2, 3) + 1;
}

FRAME long work(int size) {
    int numbers[] = {3, 1, 2};
    qsort(numbers, 3, sizeof *numbers, compare);
    return grows(size) + numbers[0];
}

FRAME void trace(int size) {
    __asm__ volatile("sub $128, %%rsp; pushf; orl $0x100, (%%rsp); popf; add $128, %%rsp" ::: "memory", "cc");
    sink = work(size);
    __asm__ volatile("sub $128, %%rsp; pushf; andl $~0x100, (%%rsp); popf; add $128, %%rsp" ::: "memory", "cc");
}

int main(int count, char **arguments) {
    (void)arguments;
    static char maps[1 << 16], handler_stack[1 << 17];
    int file = open("/proc/self/maps", O_RDONLY);
    ssize_t length = 0, more;
    while ((more = read(file, maps + length, sizeof maps - length)) > 0) length += more;
    put(maps, length);
    sigaltstack(&(stack_t){.ss_sp = handler_stack, .ss_size = sizeof handler_stack}, NULL);
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = stepped, .sa_flags = SA_SIGINFO | SA_ONSTACK}, NULL);
    trace(100 * count);
    return 0;
}
