// Runs a command a hundred times, with less of its own in between than a shell would add.
#include <spawn.h>
#include <stddef.h>
#include <sys/wait.h>

extern char **environ;

int main(int count, char **words) {
    for (int run = 0; run < 100; run++) {
        pid_t child;
        int status;
        if (posix_spawnp(&child, words[1], NULL, NULL, words + 1, environ) || waitpid(child, &status, 0) < 0 || status)
            return 1;
    }
}
