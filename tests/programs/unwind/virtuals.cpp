// A known chain through a virtual call, std::function and a thrown exception, under the thread name "known".
#include <sys/prctl.h>

#include <ctime>
#include <functional>

#define FRAME __attribute__((noipa))

static volatile long sink;

namespace shapes {
struct Shape {
    virtual void draw() = 0;
};

FRAME void fill(int round) {
    for (int i = 0; i < 1000000; i++) sink = sink + i;
    if (round % 2) throw round;
}

struct Circle : Shape {
    FRAME void draw() override {
        prctl(PR_SET_NAME, "known");
        for (int round = 0; round < 150; round++) {
            try {
                fill(round);
            } catch (int) {
            }
        }
        prctl(PR_SET_NAME, "after");
    }
};

FRAME void render(const std::function<void()> &work) {
    work();
    sink = 0;
}
}

int main() {
    shapes::Circle circle;
    shapes::Shape *volatile shape = &circle;
    shapes::render([&] { shape->draw(), sink = 1; });
}
