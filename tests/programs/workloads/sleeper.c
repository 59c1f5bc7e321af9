// Sleeps nearly all the time, and forks a child that works briefly each time it wakes.
// It prints a line per child, and ends when it is killed, when nobody reads its output, or after a minute.
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

__attribute__((noinline)) void work(void) {
    while (clock() < CLOCKS_PER_SEC / 500)
        for (volatile int round = 0; round < 10000; round++)
            ;
}

int main(void) {
    alarm(60);
    do {
        usleep(30000);
        if (fork() == 0) {
            work();
            _exit(0);
        }
        wait(NULL);
    } while (write(STDOUT_FILENO, "forked\n", 7) > 0);
}
