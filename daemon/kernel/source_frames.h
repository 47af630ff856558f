#pragma once

#include <map>
#include <string>
#include <vector>

#include "daemon/binary/binaries.h"
#include "daemon/kernel/stack_outline.h"

namespace profd {

// Turns the entries of a kernel stack into frames, with inlined functions and lines where debug information has them.
class KernelSourceFrames {
 public:
  // `binaries` may be null.
  KernelSourceFrames(Binaries* binaries, Dictionary& names) : binaries_(binaries), names_(names) {}

  // Leaf first. While the answer is pending, it holds what is known so far.
  Lookup<std::vector<FrameId>> Of(const KernelStackOutline& outline);

 private:
  FrameId PlainFrame(const KernelStackOutline::Entry& entry);
  Lookup<std::span<const FrameId>> Ask(const KernelStackOutline::Entry& entry);

  Binaries* binaries_;
  Dictionary& names_;
  std::map<std::string, BinaryId> opened_;  // by build ID
};

}  // namespace profd
