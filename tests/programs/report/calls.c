/* A call tree with branches, shared callees and recursion. */
static volatile unsigned long sum;

#define SPIN(count) for (int i = 0; i < (count); i++) sum += i

__attribute__((noinline)) static void leaf(int count) { SPIN(count); }

__attribute__((noinline)) static void other(int count) { SPIN(count); }

__attribute__((noinline)) static void middle(int count) {
  leaf(count);
  other(count / 2);
  SPIN(count / 3);
}

__attribute__((noinline)) static void recurse(int depth) {
  if (depth) recurse(depth - 1);
  else leaf(100000);
  SPIN(20000);
}

int main(void) {
  for (int round = 0; round < 300; round++) {
    middle(300000);
    leaf(100000);
    recurse(3);
  }
}
