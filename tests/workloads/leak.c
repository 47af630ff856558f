// leak [MILLISECONDS A ROUND]: each round, leak_session keeps 1 MiB for good, and scratch_buffer takes 4 MiB and gives
// it back.
#include "truth.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { kPiece = 4096, kScratch = 4 << 20 };

char* volatile last;

FRAME static void leak_session(void) {
  for (int piece = 0; piece < 256; piece++) {
    last = malloc(kPiece);
    if (last == NULL) abort();
    memset(last, 1, kPiece);
  }
}

FRAME static void scratch_buffer(void) {
  last = mmap(NULL, kScratch, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (last == MAP_FAILED) abort();
  memset(last, 1, kScratch);
  munmap(last, kScratch);
  last = NULL;
}

int main(int argc, char** argv) {
  for (int round = 0; round < 2048; round++) {
    leak_session();
    scratch_buffer();
    usleep(1000 * (argc > 1 ? atoi(argv[1]) : 20));
  }
  return 0;
}
