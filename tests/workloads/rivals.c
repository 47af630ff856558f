// rivals [SECONDS]: two threads spin on one CPU, and a third works and sleeps in turn.
// Each prints its own lifetime and CPU time, as NAME_life and NAME_cpu.
#include "truth.h"

#include <sched.h>
#include <string.h>

static long deadline;

static void* live(void* name) {
  long born = wall_us();
  pthread_setname_np(pthread_self(), name);
  int dozes = strcmp(name, "dozer") == 0;
  while (wall_us() < deadline) {
    burn(100);
    if (dozes) usleep(30000);
  }
  printf("%s_life %ld\n%s_cpu %ld\n", (char*)name, wall_us() - born, (char*)name, cpu_us());
  return NULL;
}

int main(int argc, char** argv) {
  deadline = wall_us() + seconds_arg_us(argc, argv, 3);
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  if (sched_setaffinity(0, sizeof one, &one)) abort();
  char* names[] = {"dozer", "left", "right"};
  pthread_t threads[3];
  for (int i = 0; i < 3; i++) pthread_create(&threads[i], NULL, live, names[i]);
  for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
}
