// busy [SECONDS]: keeps every CPU busy, with about 1,000 context switches a second on each.
// "interrupted" is the time that the spinning threads lost in gaps short enough to be an interrupt or a switch.
#include "truth.h"

#include <sched.h>
#include <stdatomic.h>

static long deadline;
static atomic_long interrupted_ns;

static long wall_ns(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return (t.tv_sec * 1000000000) + t.tv_nsec;
}

static void* spinner(void* unused) {
  for (long before = wall_ns(), now = before; now < deadline * 1000; before = now) {
    now = wall_ns();
    if (now - before > 500 && now - before < 200000) interrupted_ns += now - before;
  }
  return unused;
}

static void* ticker(void* unused) {
  while (wall_us() < deadline) usleep(1900);
  return unused;
}

int main(int argc, char** argv) {
  deadline = wall_us() + seconds_arg_us(argc, argv, 3);
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed)) abort();
  static pthread_t threads[2 * CPU_SETSIZE];
  int started = 0;
  for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
    if (!CPU_ISSET(cpu, &allowed)) continue;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    pthread_attr_t pinned;
    pthread_attr_init(&pinned);
    pthread_attr_setaffinity_np(&pinned, sizeof one, &one);
    if (pthread_create(&threads[started++], &pinned, spinner, NULL)) abort();
    if (pthread_create(&threads[started++], &pinned, ticker, NULL)) abort();
  }
  while (started > 0) pthread_join(threads[--started], NULL);
  printf("interrupted %ld\ncpu %ld\n", interrupted_ns / 1000, clock_us(CLOCK_PROCESS_CPUTIME_ID));
}
