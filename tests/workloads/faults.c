// faults ROUNDS: does nothing but take 16 MiB in small pages and give it back. It prints its CPU time a page, in ns.
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

enum { kPage = 4096, kSize = 16 << 20 };

int main(int argc, char** argv) {
  const int rounds = argc > 1 ? atoi(argv[1]) : 1;
  for (int round = 0; round < rounds; round++) {
    volatile char* pages = mmap(NULL, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) return 1;
    madvise((void*)pages, kSize, MADV_NOHUGEPAGE);
    for (int offset = 0; offset < kSize; offset += kPage) pages[offset] = 1;
    munmap((void*)pages, kSize);
  }
  printf("page_ns %.1f\n", 1e9 * (double)clock() / CLOCKS_PER_SEC / rounds * kPage / kSize);
  return 0;
}
