// Ten threads that each write a file in the working directory. The argument is each file's size in MiB.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { THREADS = 10 };
static char block[1 << 16];
static long mebibytes;

static void *write_file(void *number) {
    char name[16];
    snprintf(name, sizeof name, "writer-%d", (int)(long)number);
    pthread_setname_np(pthread_self(), name);
    int file = open(name, O_WRONLY | O_CREAT | O_EXCL, 0600);
    unlink(name);
    for (long written = 0; written < mebibytes << 20; written += sizeof block) {
        if (write(file, block, sizeof block) < 0) {
            perror(name);
            exit(1);
        }
    }
    close(file);
    return NULL;
}

int main(int argc, char **argv) {
    mebibytes = argc > 1 ? atol(argv[1]) : 16;
    pthread_t threads[THREADS];
    for (long number = 0; number < THREADS; number++)
        pthread_create(&threads[number], NULL, write_file, (void *)number);
    for (long number = 0; number < THREADS; number++)
        pthread_join(threads[number], NULL);
}
