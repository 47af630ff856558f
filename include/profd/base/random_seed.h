#pragma once

#include <unistd.h>

#include <cstdint>

namespace profd {

// From the kernel. std::random_device would tie portable programs to glibc 2.36.
inline uint64_t RandomSeed() {
  uint64_t seed = 0;
  getentropy(&seed, sizeof(seed));
  return seed;
}

}  // namespace profd
