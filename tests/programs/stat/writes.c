/* Makes exactly N write calls, of 1 byte and 2 bytes in turn, and stores to `watched` before each. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

volatile long watched;

int main(int argc, char **argv) {
    int null = open("/dev/null", O_WRONLY);
    for (int done = 0; argc > 1 && done < atoi(argv[1]); done++) {
        watched = done;
        if (write(null, "ab", 1 + done % 2) < 0) return 1;
    }
    return 0;
}
