#pragma once

#include <map>
#include <string>

#include "profd/profile/profile.h"

namespace profd::cli::tui {

// The user of each of the profile's processes that is still running, by pid. Its pids must be of our pid namespace.
std::map<int32_t, std::string> OwnersOf(const Profile& profile);

}  // namespace profd::cli::tui
