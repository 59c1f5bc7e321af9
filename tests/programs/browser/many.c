// Makes 100,000 x86-64 functions, names them in a perf map, and takes a page fault in each.
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { COUNT = 100000, SIZE = 16, PAGE = 4096 };

int main(void) {
    // push %rbp; mov %rsp,%rbp; mov %al,(%rdi); pop %rbp; ret
    const char body[] = "\x55\x48\x89\xe5\x88\x07\x5d\xc3";
    char *code = mmap(NULL, COUNT * SIZE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *page = mmap(NULL, PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), name[32];
    snprintf(name, sizeof name, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(name, "wx");
    if (!map)
        return 1;
    for (long index = 0; index < COUNT; index++) {
        memcpy(code + index * SIZE, body, sizeof body);
        fprintf(map, "%lx %x engine::stage%ld::Worker<Item>::process_%ld\n", (long)code + index * SIZE, SIZE,
                index % 97, index * 7919 % COUNT);
    }
    fclose(map);
    for (long index = 0; index < COUNT; index++) {
        ((void (*)(char *))(code + index * SIZE))(page);
        madvise(page, PAGE, MADV_DONTNEED);
    }
}
