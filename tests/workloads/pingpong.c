// pingpong [ROUND_TRIPS]: two processes on one CPU pass a byte back and forth.
// Nearly all of the work is context switching: the worst case for a sched_switch hook.
#include "truth.h"

#include <sched.h>
#include <sys/wait.h>

int main(int argc, char** argv) {
  long trips = argc > 1 ? atol(argv[1]) : 200000;
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  int there[2], back[2];
  if (sched_setaffinity(0, sizeof one, &one) || pipe(there) || pipe(back)) abort();
  char byte = 0;
  if (fork() == 0) {
    close(there[1]);
    while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1) {
    }
    _exit(0);
  }
  long start = wall_us();
  for (long i = 0; i < trips; i++)
    if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1) abort();
  printf("elapsed %ld\nswitches %ld\n", wall_us() - start, 2 * trips);
  close(there[1]);
  wait(NULL);
}
