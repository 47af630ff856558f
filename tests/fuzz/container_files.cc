#include "daemon/container/runtime_files.h"
#include "daemon/container/workload.h"
#include "tests/fuzz/target.h"

namespace profd::fuzz {
namespace {

void ContainerFiles(std::string_view input) {
  for (const auto parse : {container::ParseDockerConfig, container::ParsePodmanList, container::ParseContainerdBundle,
                           container::ParseCrioBundle}) {
    for (const char* pod : {"", "uid"}) {
      process::CgroupLabels labels{.container = "abc", .pod = pod};
      parse(input, labels);
      Require(labels.container == "abc" && labels.pod == pod, "no file changes an id");
      Require(labels.pod_name.starts_with(container::WorkloadOfPod(labels.pod_name)),
              "a workload begins its pods' names");
      container::WorkloadOfStaticPod(labels.pod_name, labels.container_name);
    }
  }
}

const bool kContainerFiles = Register("container_files", ContainerFiles);

}  // namespace
}  // namespace profd::fuzz
