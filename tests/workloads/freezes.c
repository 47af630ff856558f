// freezes sleep|cpu: four workers share a table, and twice a housekeeper holds its lock for 300 ms.
// Prints the Unix time at which each worker found the lock taken and then waited for long.
#include "truth.h"

#include <string.h>

enum { kWorkers = 4, kFreezes = 2, kFreezeUs = 300000 };

static pthread_mutex_t table = PTHREAD_MUTEX_INITIALIZER;
static _Atomic int done;

FRAME void flush_snapshot(void) {
  usleep(kFreezeUs);
  NO_TAIL_CALL();
}

FRAME void rehash_table(void) {
  for (const long end = wall_us() + kFreezeUs; wall_us() < end;) {
    for (int i = 0; i < 200000; i++) __asm__ volatile("" : "+r"(i));
  }
}

FRAME void housekeeping_tick(int on_cpu) {
  pthread_mutex_lock(&table);
  on_cpu ? rehash_table() : flush_snapshot();
  pthread_mutex_unlock(&table);
  NO_TAIL_CALL();
}

FRAME void handle_request(void) {
  const long asked = clock_us(CLOCK_REALTIME);
  pthread_mutex_lock(&table);
  const long waited = clock_us(CLOCK_REALTIME) - asked;
  pthread_mutex_unlock(&table);
  if (waited > kFreezeUs / 2) printf("froze %d %ld %ld\n", gettid(), asked, waited);
}

static void* work(void* unused) {
  for (; !done; usleep(10000)) handle_request();
  return unused;
}

int main(int argc, char** argv) {
  pthread_t workers[kWorkers];
  for (int i = 0; i < kWorkers; i++) pthread_create(&workers[i], NULL, work, NULL);
  for (int i = 0; i < kFreezes; i++) {
    usleep(200000);
    housekeeping_tick(argc > 1 && strcmp(argv[1], "cpu") == 0);
  }
  done = 1;
  for (int i = 0; i < kWorkers; i++) pthread_join(workers[i], NULL);
}
