// One thread's moments as nested slices of time.
#pragma once

#include <span>
#include <vector>

#include "profd/profile/profile.h"

namespace profd::trace {

// A thread's state, or one frame of its stack, for as long as that stays the same.
struct Slice {
  TimeRange range;
  FrameId frame = FrameId::kNone;  // none for a state
  SampleType type = SampleType::kCpu;
  WaitReason reason = WaitReason::kNone;
};

// Callers come before what they call. `lines` tells one line of a function from another.
std::vector<Slice> SlicesOf(const Profile& profile, std::vector<const Event*> moments, bool lines);

}  // namespace profd::trace
