// Computes in a function for the tests to rename, under the thread name that the argument gives.
#include <sys/prctl.h>
#include <time.h>

__attribute__((noipa)) void placeholder(void) {
    while (clock() < CLOCKS_PER_SEC / 10)
        for (volatile int round = 0; round < 100000; round++)
            ;
}

int main(int count, char **arguments) {
    prctl(PR_SET_NAME, arguments[count - 1]);
    placeholder();
    return 0;
}
