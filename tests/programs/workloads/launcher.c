// Runs `true` a hundred times and does nothing else, which no tool that measures those runs can beat.
#include <spawn.h>
#include <stddef.h>
#include <sys/wait.h>

extern char **environ;

int main(void) {
    for (int run = 0; run < 100; run++) {
        pid_t child;
        if (posix_spawnp(&child, "true", NULL, NULL, (char *[]){"true", NULL}, environ) || waitpid(child, NULL, 0) < 0)
            return 1;
    }
}
