// What each runtime writes about a container. These files also hold its environment, which is secret.
#pragma once

#include <string_view>

#include "daemon/process/cgroup_labels.h"

namespace profd::container {

// Each sets the names that the file has. `labels` comes with the ids of the container and the pod.

// Docker's config.v2.json.
void ParseDockerConfig(std::string_view json, process::CgroupLabels& labels);
// podman's containers.json, which lists all of its containers.
void ParsePodmanList(std::string_view json, process::CgroupLabels& labels);
// The config.json of an OCI bundle.
void ParseContainerdBundle(std::string_view json, process::CgroupLabels& labels);
void ParseCrioBundle(std::string_view json, process::CgroupLabels& labels);

}  // namespace profd::container
