#pragma once

#include <cstddef>
#include <string_view>

#include "profd/profile/profile.h"

namespace profd {

// The reason in the "[truncated: ...]" frame of a merged stack.
inline constexpr std::string_view kRareStacksMerged = "rare stacks merged";
// The process of samples and threads that had to give up even their name.
inline constexpr std::string_view kOtherProcesses = "[other]";

// Brings a profile that has outgrown `limit` bytes well under it, and keeps every total. The heaviest samples and
// threads stay whole. The rest lose as little as will do: their callers, then their function and thread, then their
// pid, then their name, then their cgroup. Returns whether it had to.
bool MergeRareStacks(Profile& profile, size_t limit);

}  // namespace profd
