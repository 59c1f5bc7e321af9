// The library that chains.c loads.
void in_plugin(void (*work)(void)) {
    work();
    __asm__ volatile("" ::: "memory");
}
