// Makes known system calls. Each argument is a step:
//   N      N reads of one byte      fork   three reads in a child
//   nap    sleeps for 50 ms         loop   reads and naps until it is killed
//   open   opens a missing file     name   takes a name with an escape in it
//   sync   calls fsync, as a mark   late   sleeps for 3 s
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static void reads(int count) {
    char byte;
    int zero = open("/dev/zero", O_RDONLY);
    while (count--)
        if (read(zero, &byte, 1) != 1) exit(1);
    close(zero);
}

int main(int count, char **steps) {
    for (int i = 1; i < count; i++) {
        const char *step = steps[i];
        if (!strcmp(step, "fork")) {
            if (!fork()) reads(3), _exit(0);
            wait(NULL);
        } else if (!strcmp(step, "loop")) {
            for (;;) reads(1), usleep(20000);
        } else if (!strcmp(step, "nap")) usleep(50000);
        else if (!strcmp(step, "late")) sleep(3);
        else if (!strcmp(step, "open")) open("/proc/missing", O_RDONLY);
        else if (!strcmp(step, "name")) prctl(PR_SET_NAME, "a\033[2J|");
        else if (!strcmp(step, "sync")) fsync(-1);
        else reads(atoi(step));
    }
}
