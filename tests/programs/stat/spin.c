/* Runs the same instructions N million times. */
#include <stdlib.h>

int main(int argc, char **argv) {
    for (volatile long left = argc > 1 ? atol(argv[1]) * 1000000 : 0; left > 0; left--) {}
    return 0;
}
