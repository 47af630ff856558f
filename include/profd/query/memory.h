#pragma once

#include "profd/profile/profile.h"

namespace profd {

// For any report of resident memory by stack.
inline constexpr std::string_view kGrowthNote =
    "This shows who grew each process, not who leaks: allocators reuse pages. `profctl record --heap` shows who holds "
    "them.";

// A cgroup can be killed as a whole, as Kubernetes has it. Of this kill and those that were made with it, the one whose
// victim held the most.
const Event& MainKill(const Profile& profile, const Event& kill);

// What the victim of one of the profile's OOM kills held, as memory at that moment.
Profile MemoryOfVictim(const Profile& profile, const Event& kill);

}  // namespace profd
