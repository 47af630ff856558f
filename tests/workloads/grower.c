// Takes memory in every way that counts, and gives some back in every way. keep_touched ends up with 120 MiB and each
// other keep_ function with 40. Then it waits for the end of its input.
#include "truth.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { kMiB = 1 << 20 };

FRAME static char* map(size_t mebibytes, int flags) {
  char* start = mmap(NULL, mebibytes * kMiB, PROT_READ | PROT_WRITE, MAP_ANONYMOUS | flags, -1, 0);
  if (start == MAP_FAILED) abort();
  return start;
}

FRAME static char* fill(char* start, size_t mebibytes) {
  memset(start, 1, mebibytes * kMiB);
  __asm__ volatile("" ::: "memory");
  return start;
}

// So that no call is a tail call.
char* volatile last;

FRAME static void keep_touched(void) { last = fill(map(3, MAP_PRIVATE), 3); }
FRAME static void keep_populated(void) { last = map(40, MAP_PRIVATE | MAP_POPULATE); }
FRAME static void keep_shared(void) { last = fill(map(40, MAP_SHARED), 40); }

FRAME static void come_and_go(size_t mebibytes) {
  munmap(fill(map(mebibytes, MAP_PRIVATE), mebibytes), mebibytes * kMiB);
  last = NULL;
}

FRAME static void keep_huge(void) {
  char* start = map(40, MAP_PRIVATE);
  madvise(start, 40 * kMiB, MADV_HUGEPAGE);
  last = fill(start, 40);
}

FRAME static void discard(void) {
  madvise(fill(map(40, MAP_PRIVATE), 40), 40 * kMiB, MADV_DONTNEED);
  last = NULL;
}

FRAME static void keep_remapped(void) {
  last =
      mremap(fill(map(40, MAP_PRIVATE), 40), 40 * kMiB, 40 * kMiB, MREMAP_MAYMOVE | MREMAP_FIXED, map(40, MAP_PRIVATE));
}

FRAME static void be_copied(void) { last = fill(map(40, MAP_PRIVATE), 40); }

FRAME static void keep_copies(char* start) {
  int alive[2];
  if (pipe(alive) != 0) abort();
  if (fork() == 0) _exit(close(alive[1]) + (int)read(alive[0], start, 1));
  last = fill(start, 40);
  close(alive[1]);
  wait(NULL);
}

int main(int argc, char** argv) {
  const size_t scratch = argc > 1 ? strtoul(argv[1], NULL, 10) : 52;  // 2 GiB in all
  for (int round = 0; round < 40; round++) {
    keep_touched();
    come_and_go(scratch);
    if (round == 20) keep_populated();
  }
  keep_shared();
  keep_huge();
  discard();
  keep_remapped();
  be_copied();
  keep_copies(last);
  printf("ready\n");
  fflush(stdout);
  return getchar() == EOF ? 0 : 1;
}
