#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstddef>
#include <vector>

#include "profd/profile/profile.h"

namespace profd {

// The place in a non-empty stack of the function that asked to wait: the innermost script frame or else user frame that
// is not plumbing, or else the innermost user frame, or else the innermost frame outside the scheduler.
size_t WaitSite(const Dictionary& names, StackId stack);
// The same for the function that asked for memory, which is no allocator either.
size_t GrowthSite(const Dictionary& names, StackId stack);

// The other end of the socket that a system call was given.
enum class Peer : uint8_t { kUnknown, kClient, kServer };

struct WaitVerdict {
  WaitReason reason = WaitReason::kUnknown;
  Idle idle = Idle::kNo;
};

// Reads a blocked thread's stack by the table in wait_sites.h.
class WaitJudge {
 public:
  // `names` outlives this object.
  explicit WaitJudge(const Dictionary& names) : names_(&names) {}

  // `reason` is the kernel's.
  WaitVerdict Judge(StackId stack, WaitReason reason, Peer peer = Peer::kUnknown);
  // Whether its thread was waiting for work. Only a sample from a release that stored no verdict needs its stack.
  bool IsIdle(const SampleKey& key);

 private:
  const std::vector<uint16_t>& RowsOf(const Frame& frame);

  const Dictionary* names_;
  boost::unordered_flat_map<std::tuple<StringId, StringId, FrameKind>, std::vector<uint16_t>> rows_;
};

}  // namespace profd
