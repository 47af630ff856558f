// The tests of names build this in many ways. Given an argument, it computes for that many seconds of CPU time;
// otherwise it says "ready" and waits.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

volatile unsigned long sink;

static inline __attribute__((always_inline)) void innermost(unsigned long i) {
  sink += i * i;
  sink ^= i;
}

static inline __attribute__((always_inline)) void middle(unsigned long count) {
  for (unsigned long i = 0; i < count; ++i) innermost(i);
}

static __attribute__((noinline, used)) void hidden(unsigned long count) {
  middle(count);
  sink = 0;
}

__attribute__((noinline)) void exported(double seconds) {
  while ((double)clock() < seconds * CLOCKS_PER_SEC) hidden(1000000 + (sink & 1));
}

int main(int argc, char** argv) {
  if (argc > 1) {
    exported(strtod(argv[1], NULL));
    return 0;
  }
  puts("ready");
  fflush(stdout);
  pause();
  return 0;
}
