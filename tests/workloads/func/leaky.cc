// leaky ROUNDS [wait]: leaks through each of the allocator's functions, behind a temporary buffer of the same size, and
// prints the bytes that each function has leaked. With `wait`, it begins after a line of input, and ends with the
// input.
#include <malloc.h>
#include <sys/wait.h>

#include <cstdint>
#include <cstring>
#include <new>
#include <thread>
#include <vector>

#include "truth.h"

constexpr size_t kSize = 4000;
struct Plain {
  char bytes[kSize];
};
struct alignas(256) Aligned {
  char bytes[4096];
};

template <typename T>
static inline __attribute__((always_inline)) T* Keep(T* block) {
  __asm__ volatile("" : "+r"(block) : : "memory");
  return block;
}

extern "C" {

FRAME void temporary_buffer() { free(Keep(memset(Keep(malloc(kSize)), 1, kSize))); }

FRAME long leak_session() { return Keep(malloc(kSize)), kSize; }

// glibc clears a block of this size by a jump to memset.
FRAME long leak_zeroed() { return Keep(calloc(10, kSize / 10)), kSize; }

// The last call fails, and leaves the block as it is.
FRAME long leak_grown() {
  void* block = Keep(realloc(Keep(realloc(Keep<void>(nullptr), 100)), kSize));
  return Keep(realloc(block, PTRDIFF_MAX / 2)), kSize;
}

FRAME long leak_aligned() {
  void* block = nullptr;
  if (posix_memalign(&block, 64, kSize) != 0) abort();
  return Keep(aligned_alloc(64, 1024)), Keep(memalign(64, 512)), kSize + 1024 + 512;
}

FRAME long leak_objects() {
  Keep(new Plain), Keep(new Aligned), Keep(new (std::nothrow) char[100]);
  return sizeof(Plain) + sizeof(Aligned) + 100;
}

FRAME void frees_everything() {
  delete Keep(new Plain);
  delete Keep(new Aligned);
  delete[] Keep(new char[kSize]);
  free(Keep(realloc(Keep(calloc(1, kSize)), 100 * kSize)));
  Keep(realloc(Keep(malloc(kSize)), 0));
}

FRAME void frees_on_another_thread(int count) {
  std::vector<void*> blocks(count);
  for (void*& block : blocks) block = malloc(kSize);
  std::thread([&] {
    for (void* block : blocks) free(block);
  }).join();
}

// What a child does to its copy of the heap is nothing to its parent.
FRAME long leak_freed_by_child() {
  void* block = Keep(malloc(100 * kSize));
  if (fork() == 0) {
    free(block);
    Keep(malloc(1000 * kSize));
    _exit(0);
  }
  wait(nullptr);
  return 100 * kSize;
}

}  // extern "C"

int main(int argc, char** argv) {
  setlinebuf(stdout);
  puts("ready");
  if (argc > 2) getchar();
  long session = 0, zeroed = 0, grown = 0, aligned = 0, objects = 0;
  const long child = leak_freed_by_child();
  const int rounds = argc > 1 ? atoi(argv[1]) : 1000;
  for (int round = 0; round < rounds; ++round) {
    for (int i = 0; i < 4; ++i) temporary_buffer();
    session += leak_session();
    if (round % 10 != 0) continue;
    zeroed += leak_zeroed();
    grown += leak_grown();
    aligned += leak_aligned();
    objects += leak_objects();
    frees_everything();
  }
  frees_on_another_thread(rounds / 10);
  printf("leak_session %ld\nleak_zeroed %ld\nleak_grown %ld\nleak_aligned %ld\nleak_objects %ld\n", session, zeroed,
         grown, aligned, objects);
  printf("leak_freed_by_child %ld\ndone\n", child);
  while (argc > 2 && getchar() != EOF) {
  }
}
