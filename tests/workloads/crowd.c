// crowd SECONDS THREADS sleep|wake: a large pool of threads that stay asleep, or keep waking at three call sites.
#include "truth.h"

#include <stdatomic.h>
#include <string.h>

static long deadline;
static atomic_long long_us, medium_us, short_us, work_us;
static pthread_barrier_t all_started;

static inline __attribute__((always_inline)) void nap(atomic_long* total, long us) {
  long before = wall_us() - cpu_us();
  usleep(us);
  *total += wall_us() - cpu_us() - before;
}

FRAME static void nap_long(void) { nap(&long_us, 250000); }
FRAME static void nap_medium(void) { nap(&medium_us, 150000); }
FRAME static void nap_short(void) { nap(&short_us, 100000); }

static void* keep_waking(void* number) {
  static void (*const naps[])(void) = {nap_long, nap_medium, nap_short};
  pthread_barrier_wait(&all_started);
  for (long turn = (long)number; wall_us() < deadline; turn++) naps[turn % 3]();
  work_us += cpu_us();
  return NULL;
}

static void* stay_asleep(void* unused) {
  pthread_barrier_wait(&all_started);
  usleep(deadline - wall_us());
  return unused;
}

int main(int argc, char** argv) {
  if (argc != 4) abort();
  long count = atol(argv[2]);
  pthread_t* threads = calloc(count, sizeof *threads);
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 65536);
  pthread_barrier_init(&all_started, NULL, count + 1);
  for (long i = 0; i < count; i++) {
    char name[32];
    snprintf(name, sizeof name, "crowd-%ld", i);
    if (pthread_create(&threads[i], &small, strcmp(argv[3], "wake") ? stay_asleep : keep_waking, (void*)i)) abort();
    pthread_setname_np(threads[i], name);
  }
  deadline = wall_us() + seconds_arg_us(argc, argv, 0);
  pthread_barrier_wait(&all_started);
  puts("started");
  fflush(stdout);
  for (long i = 0; i < count; i++) pthread_join(threads[i], NULL);
  free(threads);
  printf("nap_long %ld\nnap_medium %ld\nnap_short %ld\ncpu %ld\n", long_us, medium_us, short_us, work_us);
}
