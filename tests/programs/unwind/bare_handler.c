// A signal handler with no frame pointer interrupts a function that has one. Build with -O0.
#include <signal.h>
#include <string.h>
#include <unistd.h>

static volatile long sink, is_done;

static void interrupted(void) {
    while (!is_done) {
    }
}

__attribute__((optimize("O2", "omit-frame-pointer"))) static void handler(int signal) {
    for (long round = 0; round < 300000000; round++)
        sink += signal;
    is_done = 1;
}

// Return addresses that earlier calls left on the stack would make the walk stop for another reason.
static void wipe(void) {
    char stack[30000];
    explicit_bzero(stack, sizeof stack);
}

int main(void) {
    signal(SIGALRM, handler);
    ualarm(10000, 0);
    wipe();
    interrupted();
}
