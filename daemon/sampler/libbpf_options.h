#pragma once

#include <cstring>

namespace profd::sampler {

// libbpf refuses options whose padding is not zero, and no initialiser promises that.
template <typename Options>
void ClearOptions(Options& options) {
  std::memset(&options, 0, sizeof options);
  options.sz = sizeof options;
}

}  // namespace profd::sampler
