// split [SECONDS]: CPU time divided about 50/30/20 between three call paths in a named thread.
// One path is shallow, one passes through libc, one is 200 frames deep.
#include "truth.h"

static long shallow_us, callback_us, deep_us;

FRAME static void shallow_leaf(void) { shallow_us += burn(5000); }

FRAME static int callback_leaf(const void* a, const void* b) {
  callback_us += burn(3000);
  return *(const int*)a - *(const int*)b;
}
FRAME static void through_libc(void) {
  int pair[2] = {2, 1};
  qsort(pair, 2, sizeof(int), callback_leaf);
}

FRAME static void deep_leaf(void) { deep_us += burn(2000); }
FRAME static void descend(int depth) {
  if (depth > 1)
    descend(depth - 1);
  else
    deep_leaf();
  NO_TAIL_CALL();
}

FRAME static void* worker(void* duration) {
  pthread_setname_np(pthread_self(), "split-worker");
  while (cpu_us() < (long)duration) {
    shallow_leaf();
    through_libc();
    descend(200);
  }
  return NULL;
}

int main(int argc, char** argv) {
  pthread_t thread;
  pthread_create(&thread, NULL, worker, (void*)seconds_arg_us(argc, argv, 3));
  pthread_join(thread, NULL);
  printf("shallow_leaf %ld\ncallback_leaf %ld\ndeep_leaf %ld\n", shallow_us, callback_us, deep_us);
}
