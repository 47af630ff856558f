#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "profd/base/result.h"

namespace profd {

// Of the cgroup v2 mounts in the text of a mountinfo file, the one that shows the most. Empty if there is none.
std::string CgroupMountIn(std::string_view mountinfo);
Result<std::string> CgroupMountPoint();

// The kernel's id of a v2 cgroup, given as "/system.slice" or with the mount point in front.
Result<uint64_t> CgroupId(std::string_view path);

}  // namespace profd
