#pragma once

#include <string>

namespace profd::container {

// The name of the Deployment, StatefulSet, DaemonSet, Job or CronJob that made a pod. Only the API server knows the
// owner, but each controller names its pods in its own way.
std::string WorkloadOfPod(const std::string& pod);

// The kubelet adds the node's name to that of a static pod.
std::string WorkloadOfStaticPod(const std::string& pod, std::string node);

}  // namespace profd::container
