// wander [ROUNDS]: the thread "wanderer" takes page faults and moves from CPU to CPU, while "neighbour" takes more.
// Where there is a PMU, the wanderer also counts its own cycles.
#include "truth.h"

#include <linux/perf_event.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

static atomic_int finished;
static pthread_t neighbour_thread;

static inline __attribute__((always_inline)) void touch_new_pages(long count) {
  volatile char* pages = mmap(NULL, count * getpagesize(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (long i = 0; i < count; i++) pages[i * getpagesize()] = 1;
  munmap((void*)pages, count * getpagesize());
}

FRAME static void fault_often(void) { touch_new_pages(300); }
FRAME static void fault_seldom(void) { touch_new_pages(100); }

static void* wanderer(void* rounds) {
  pthread_setname_np(pthread_self(), "wanderer");
  struct perf_event_attr event = {.type = PERF_TYPE_HARDWARE, .size = sizeof event, .config = PERF_COUNT_HW_CPU_CYCLES};
  int own_counter = (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed)) abort();
  long moves = 0;
  for (long round = 0; round < (long)rounds; round++) {
    int here = sched_getcpu();
    int next = here;
    do next = (next + 1) % CPU_SETSIZE;
    while (!CPU_ISSET(next, &allowed));
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(next, &one);
    if (sched_setaffinity(0, sizeof one, &one)) abort();
    moves += next != here;
    fault_often();
    fault_seldom();
  }
  // Beside the neighbour, printing and exiting would wait for the memory map, in switches that the count misses.
  finished = 1;
  pthread_join(neighbour_thread, NULL);
  printf("moves %ld\nfault_often %ld\nfault_seldom %ld\n", moves, 300 * (long)rounds, 100 * (long)rounds);
  struct rusage usage;
  getrusage(RUSAGE_THREAD, &usage);
  printf("faults %ld\nswitches %ld\n", usage.ru_minflt + usage.ru_majflt, usage.ru_nvcsw + usage.ru_nivcsw);
  long long cycles = 0;
  if (read(own_counter, &cycles, sizeof cycles) > 0) printf("cycles %lld\n", cycles);
  return NULL;
}

static void* neighbour(void* unused) {
  pthread_setname_np(pthread_self(), "neighbour");
  while (!finished) touch_new_pages(200);
  return unused;
}

int main(int argc, char** argv) {
  pthread_t wanderer_thread;
  pthread_create(&neighbour_thread, NULL, neighbour, NULL);
  pthread_create(&wanderer_thread, NULL, wanderer, (void*)(argc > 1 ? atol(argv[1]) : 200));
  pthread_join(wanderer_thread, NULL);
}
