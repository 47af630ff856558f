// allocates ROUNDS: allocates and frees a block, and prints the mean time of that.
#include "truth.h"

FRAME void one_round(void) {
  void* volatile block = malloc(100);
  free(block);
  NO_TAIL_CALL();
}

int main(int argc, char** argv) {
  const long rounds = argc > 1 ? atol(argv[1]) : 100000;
  const long start = wall_us();
  for (long round = 0; round < rounds; round++) one_round();
  printf("round_ns %ld\n", (wall_us() - start) * 1000 / rounds);
}
