// job_names: one thread takes turns with the names "long_job" and "short_job". Another, which sleeps, is renamed from
// "early" to "late" by the first.
#include "truth.h"

FRAME static long do_long_job(void) { return burn(8000); }
FRAME static long do_short_job(void) { return burn(2000); }

static void* sleeper(void* unused) {
  pause();
  return unused;
}

static void* worker(void* other) {
  long began = wall_us();
  pthread_setname_np(*(pthread_t*)other, "early");
  long long_us = 0;
  long short_us = 0;
  for (int round = 0; round < 100; round++) {
    pthread_setname_np(pthread_self(), "long_job");
    long_us += do_long_job();
    pthread_setname_np(pthread_self(), "short_job");
    short_us += do_short_job();
  }
  pthread_setname_np(*(pthread_t*)other, "late");
  printf("long_job %ld\nshort_job %ld\nearly %ld\n", long_us, short_us, wall_us() - began);
  return NULL;
}

int main(void) {
  pthread_t threads[2];
  pthread_create(&threads[0], NULL, sleeper, NULL);
  pthread_create(&threads[1], NULL, worker, &threads[0]);
  pthread_join(threads[1], NULL);
}
