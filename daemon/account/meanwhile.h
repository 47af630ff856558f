#pragma once

#include <span>

#include "profd/profile/profile.h"

namespace profd::account {

// Gives each stall its details, from the moments of `windows`, which are in order and may include the profile itself.
// For a blocked thread, those are what its waker did during the wait, then what the thread did that that one was
// mostly waiting for, and so on. For a runnable one, they are the samples of its CPU.
void AddMeanwhile(Profile& profile, std::span<const Profile* const> windows);

}  // namespace profd::account
