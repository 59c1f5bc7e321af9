// Throws through a frame that has something to destroy.
#define KEEP __attribute__((noipa))

struct Guard {
    KEEP ~Guard() {}
};

KEEP void thrower() {
    throw 1;
}

KEEP void passer() {
    Guard guard;
    thrower();
}

KEEP void catcher() {
    try {
        passer();
    } catch (int) {
    }
}

int main() {
    for (int round = 0; round < 200000; round++)
        catcher();
}
