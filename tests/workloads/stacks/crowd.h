// For workloads that flood the kernel with mappings, and move in step with their test.
#pragma once

#include "truth.h"

#include <sys/mman.h>

enum { kCrowdSize = 60000, kPageSize = 4096 };

// Returns kCrowdSize executable pages, each a mapping of its own: neighbours with different protections are not merged.
static inline unsigned char** map_crowd(void) {
  static unsigned char* pages[kCrowdSize];
  for (int i = 0; i < kCrowdSize; i++) {
    int protection = PROT_EXEC | PROT_READ | (i % 2 ? PROT_WRITE : 0);
    pages[i] = mmap(NULL, kPageSize, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages[i] != MAP_FAILED) continue;
    perror("mmap");
    exit(1);
  }
  return pages;
}

static inline void say_and_wait(const char* word) {
  char byte;
  if (puts(word) < 0 || fflush(stdout) != 0 || read(STDIN_FILENO, &byte, 1) < 0) exit(1);
}
