// phases [SECONDS]: spins in first_phase and then in second_phase, each for that long.
#include "truth.h"

FRAME static long first_phase(long us) { return burn(us); }
FRAME static long second_phase(long us) { return burn(us); }

int main(int argc, char** argv) {
  printf("first_phase %ld\n", first_phase(seconds_arg_us(argc, argv, 1)));
  printf("second_phase %ld\n", second_phase(seconds_arg_us(argc, argv, 1)));
}
