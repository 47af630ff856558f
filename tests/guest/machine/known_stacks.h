#pragma once

#include "tests/support/folded.h"
#include "tests/support/truth.h"

namespace profd::test {

// Emulation cannot keep up with record's default rate.
inline constexpr const char* kGuestFrequency = "199";

// `profile` holds a run of the workload `split`: each path whole, and with its true share of the time.
void ExpectSplitStacks(const Folded& profile, const Truth& truth, double tolerance);

}  // namespace profd::test
