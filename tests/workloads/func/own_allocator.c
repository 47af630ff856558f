// own_allocator [inlined]: leaks 100 blocks of 1,000 bytes, and frees as many, with an allocator that is built in
// under a prefix. With `inlined`, it frees them as link-time optimisation would have it, without a call.
#include "truth.h"

enum { kBlocks = 100, kSize = 1000 };
static char arena[2 * kBlocks][kSize];
static int used;
static void* volatile spare;

FRAME void* je_malloc(size_t size) {
  void* block = spare != NULL ? spare : arena[used++];
  spare = NULL;
  return size <= kSize ? block : NULL;
}

FRAME void je_free(void* block) { spare = block; }

FRAME void leaks(void) { *(volatile char*)je_malloc(kSize) = 1; }

int main(int argc, char** argv) {
  (void)argv;
  for (int round = 0; round < kBlocks; round++) {
    leaks();
    void* block = je_malloc(kSize);
    if (argc > 1) {
      spare = block;
    } else {
      je_free(block);
    }
  }
}
