#pragma once

#include <string>

#include "profd/flame/flame.h"

namespace profd {

// Chrome's trace events, from a profile's moments, starts and ends: a track for each thread, with its states, stacks
// and wake-ups, under one that shows the processes side by side. docs/stalls.md describes it.
std::string WriteTrace(const Profile& profile, const FlameOptions& options);

}  // namespace profd
