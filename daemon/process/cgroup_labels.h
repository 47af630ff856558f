#pragma once

#include <string>
#include <string_view>

namespace profd::process {

// What a cgroup path says about its processes. Each is empty where it says nothing.
struct CgroupLabels {
  std::string unit;
  std::string container;  // its id, which for LXC and systemd-nspawn is its name
  std::string pod;
  // Otherwise only a runtime's files have these.
  std::string container_name;
  std::string image;
  std::string pod_name;
  std::string pod_namespace;
  std::string workload;
};

CgroupLabels LabelsOfCgroup(std::string_view path);

}  // namespace profd::process
