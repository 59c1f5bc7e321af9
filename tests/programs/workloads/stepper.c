// Runs a position-independent x86-64 program one instruction at a time, and prints each one's offset from its start.
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int count, char **words) {
    pid_t child = fork();
    if (child == 0) {
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        _exit(execv(words[1], words + 1));
    }
    int status;
    unsigned long long start = 0;
    while (waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
        if (!start) {
            char path[32];
            snprintf(path, sizeof path, "/proc/%d/maps", child);
            FILE *maps = fopen(path, "r");
            if (!maps || fscanf(maps, "%llx", &start) != 1) return 1;
        }
        struct user_regs_struct registers;
        ptrace(PTRACE_GETREGS, child, NULL, &registers);
        printf("%llx\n", registers.rip - start);
        ptrace(PTRACE_SINGLESTEP, child, NULL, WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status));
    }
    return status != 0;
}
