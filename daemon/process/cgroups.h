#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "profd/base/result.h"

namespace profd {

// What a cgroup path says about its processes. Each is empty where it says nothing.
struct CgroupLabels {
  std::string unit;
  std::string container;
  std::string pod;
};

CgroupLabels LabelsOfCgroup(std::string_view path);

// Where cgroup v2 is mounted, by mountinfo.
Result<std::string> CgroupMountPoint();

// The kernel's id of a v2 cgroup, given as "/system.slice" or with the mount point in front.
Result<uint64_t> CgroupId(std::string_view path);

}  // namespace profd
