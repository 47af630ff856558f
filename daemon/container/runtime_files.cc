#include "daemon/container/runtime_files.h"

#include "daemon/container/json_texts.h"

namespace profd::container {

void ParseDockerConfig(std::string_view json, process::CgroupLabels& labels) {
  // An image can have any label, so the kubelet's count only in a pod.
  if (!labels.pod.empty()) {
    return CopyTexts(json, {{"/Config/Image", &labels.image},
                            {"/Config/Labels/io.kubernetes.container.name", &labels.container_name},
                            {"/Config/Labels/io.kubernetes.pod.name", &labels.pod_name},
                            {"/Config/Labels/io.kubernetes.pod.namespace", &labels.pod_namespace}});
  }
  std::string project;
  std::string service;
  std::string replica;  // the other two are also in an image that Compose built
  CopyTexts(json, {{"/Name", &labels.container_name},
                   {"/Config/Image", &labels.image},
                   {"/Config/Labels/com.docker.swarm.service.name", &labels.workload},
                   {"/Config/Labels/com.docker.compose.project", &project},
                   {"/Config/Labels/com.docker.compose.service", &service},
                   {"/Config/Labels/com.docker.compose.container-number", &replica}});
  if (labels.container_name.starts_with('/')) labels.container_name.erase(0, 1);
  if (!replica.empty() && !service.empty()) labels.workload = project + "-" + service;
}

void ParsePodmanList(std::string_view json, process::CgroupLabels& labels) {
  if (json.find(labels.container) == std::string_view::npos) return;
  bool found = false;
  ForEachText(json, [&](std::string_view path, std::string_view text) {
    if (path == "/id") {  // the first field of each entry
      if (found) return false;
      found = text == labels.container;
    }
    if (found && path == "/names" && labels.container_name.empty()) labels.container_name = text;
    if (found && path == "/metadata") CopyTexts(text, {{"/image-name", &labels.image}});
    return true;
  });
}

void ParseContainerdBundle(std::string_view json, process::CgroupLabels& labels) {
  if (labels.pod.empty()) return CopyTexts(json, {{"/annotations/nerdctl/name", &labels.container_name}});
  std::string type;
  CopyTexts(json, {{"/annotations/io.kubernetes.cri.container-type", &type},
                   {"/annotations/io.kubernetes.cri.container-name", &labels.container_name},
                   {"/annotations/io.kubernetes.cri.image-name", &labels.image},
                   {"/annotations/io.kubernetes.cri.sandbox-name", &labels.pod_name},
                   {"/annotations/io.kubernetes.cri.sandbox-namespace", &labels.pod_namespace}});
  if (type == "sandbox") labels.container_name = "POD";  // as the other runtimes call the pause container
}

void ParseCrioBundle(std::string_view json, process::CgroupLabels& labels) {
  CopyTexts(json, {{"/annotations/io.kubernetes.container.name", &labels.container_name},
                   {"/annotations/io.kubernetes.cri-o.ImageName", &labels.image},
                   {"/annotations/io.kubernetes.pod.name", &labels.pod_name},
                   {"/annotations/io.kubernetes.pod.namespace", &labels.pod_namespace}});
}

}  // namespace profd::container
