// Finds the names of containers and pods in the files that their runtimes keep.
#pragma once

#include <sys/types.h>

#include <string_view>

#include "daemon/container/host_files.h"
#include "daemon/process/cgroup_labels.h"

namespace profd::container {

inline constexpr size_t kMaxNameSize = 512;

// Whether a runtime's files could add to the labels of this cgroup.
bool LacksNames(std::string_view cgroup, const process::CgroupLabels& labels);

// The user whose rootless containers would be in this cgroup, or root.
uid_t OwnerOf(std::string_view cgroup);

// `labels` with the names that can be found now. It may block.
process::CgroupLabels WithNames(const HostFiles& files, std::string_view cgroup, process::CgroupLabels labels);

}  // namespace profd::container
