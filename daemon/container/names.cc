#include "daemon/container/names.h"

#include <fmt/format.h>
#include <pwd.h>
#include <re2/re2.h>

#include <array>

#include "daemon/container/json_texts.h"
#include "daemon/container/runtime_files.h"
#include "daemon/container/workload.h"
#include "profd/base/host.h"
#include "profd/base/text.h"

namespace profd::container {
namespace {

using process::CgroupLabels;

constexpr size_t kMaxFolders = 32;
// Of containerd itself, k3s and RKE2, k0s, and MicroK8s.
constexpr auto kContainerdStates = std::to_array<std::string_view>(
    {"/run/containerd", "/run/k3s/containerd", "/run/k0s/containerd", "/var/snap/microk8s/common/run/containerd"});
constexpr std::string_view kBundles = "io.containerd.runtime.v2.task";
constexpr std::string_view kStorageState = "/run/containers/storage";

// Where one user's Docker and podman keep their settings and, by default, their data.
struct Home {
  std::string config = "/etc";
  std::string data = "/var/lib";
};

// In a container, the C library knows only the image's users. Elsewhere it also knows those of a directory service.
std::string HomeFolderOf(const HostFiles& files, uid_t user) {
  const RE2 line(fmt::format(R"((?m)^[^:\n]*:[^:\n]*:{}:[^:\n]*:[^:\n]*:([^:\n]+))", user), RE2::Latin1);
  if (std::string folder; RE2::PartialMatch(files.Read("/etc/passwd"), line, &folder)) return folder;
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4 * kKiB> buffer{};
  return getpwuid_r(user, &entry, buffer.data(), buffer.size(), &found) == 0 && found != nullptr ? entry.pw_dir : "";
}

bool Named(const CgroupLabels& labels) { return !labels.container_name.empty(); }

bool AskDocker(const HostFiles& files, const Home& home, CgroupLabels& labels) {
  std::string configured = home.data + "/docker";
  CopyTexts(files.Read(home.config + "/docker/daemon.json"), {{"/data-root", &configured}});
  for (const std::string& root : {configured, std::string("/var/snap/docker/common/var-lib-docker")}) {
    ParseDockerConfig(files.Read(fmt::format("{}/containers/{}/config.v2.json", root, labels.container)), labels);
  }
  return Named(labels);
}

bool AskPodman(const HostFiles& files, const Home& home, CgroupLabels& labels) {
  static const RE2 kGraphRoot(R"re((?m)^\s*graphroot\s*=\s*["']([^"'\n]+))re");
  std::string configured = home.data + "/containers/storage";
  RE2::PartialMatch(files.Read(home.config + "/containers/storage.conf"), kGraphRoot, &configured);
  for (const std::string& root : {configured, std::string(kStorageState)}) {
    for (const std::string& driver : files.List(root, "-containers", 4)) {
      for (const std::string_view list : {"volatile-containers.json", "containers.json"}) {
        ParsePodmanList(files.Read(fmt::format("{}/{}/{}", root, driver, list)), labels);
        if (Named(labels)) return true;
      }
    }
  }
  return false;
}

bool AskContainerd(const HostFiles& files, CgroupLabels& labels) {
  for (const std::string_view state : kContainerdStates) {
    const std::string bundles = fmt::format("{}/{}", state, kBundles);
    for (const std::string& space : files.List(bundles, "", kMaxFolders)) {
      ParseContainerdBundle(files.Read(fmt::format("{}/{}/{}/config.json", bundles, space, labels.container)), labels);
      if (Named(labels)) return true;
    }
  }
  return false;
}

bool AskCrio(const HostFiles& files, CgroupLabels& labels) {
  ParseCrioBundle(
      files.Read(fmt::format("{}/overlay-containers/{}/userdata/config.json", kStorageState, labels.container)),
      labels);
  return Named(labels);
}

// The names of its logs serve under any runtime, and outlast the container. No name has an underscore.
void AskKubelet(const HostFiles& files, CgroupLabels& labels) {
  static const RE2 kContainerLog(R"(([^_]+)_([^_]+)_(.+)-[0-9a-f]+\.log)");
  static const RE2 kPodLogs("([^_]+)_([^_]+)_.*");
  if (!labels.container.empty() && !Named(labels)) {
    for (const std::string& name : files.List("/var/log/containers", "-" + labels.container + ".log", 1)) {
      RE2::FullMatch(name, kContainerLog, &labels.pod_name, &labels.pod_namespace, &labels.container_name);
    }
  }
  for (const std::string& name : files.List("/var/log/pods", "_" + labels.pod, 1)) {
    RE2::FullMatch(name, kPodLogs, &labels.pod_namespace, &labels.pod_name);
  }
}

void FindRootless(const HostFiles& files, uid_t user, CgroupLabels& labels) {
  if (labels.container.empty()) return;
  const std::string folder = HomeFolderOf(files, user);
  if (folder.empty()) return;
  const Home home = {folder + "/.config", folder + "/.local/share"};
  if (!AskPodman(files, home, labels)) AskDocker(files, home, labels);
}

void FindInPod(const HostFiles& files, CgroupLabels& labels) {
  if (!labels.container.empty() && !AskContainerd(files, labels) && !AskCrio(files, labels)) {
    AskDocker(files, {}, labels);
  }
  if (labels.pod_name.empty() || !Named(labels)) AskKubelet(files, labels);
  const bool is_static = labels.pod.find('-') == std::string::npos;
  labels.workload = is_static ? WorkloadOfStaticPod(labels.pod_name, HostName()) : WorkloadOfPod(labels.pod_name);
}

// By default containerd puts a container in /NAMESPACE/ID, and its client may choose any id.
std::vector<std::string_view> AsContainerdsOwn(std::string_view cgroup) {
  std::vector<std::string_view> names = Split(cgroup, '/');
  if (names.size() < 2 || names[0].ends_with(".slice")) names.clear();
  return names;
}

void FindByCgroup(const HostFiles& files, std::string_view cgroup, CgroupLabels& labels) {
  const std::vector<std::string_view> names = AsContainerdsOwn(cgroup);
  if (names.empty()) return;
  const std::string bundle = fmt::format("{}/{}/{}/{}", kContainerdStates[0], kBundles, names[0], names[1]);
  if (!files.List(bundle, "config.json", 1).empty()) labels.container = labels.container_name = names[1];
}

}  // namespace

bool LacksNames(std::string_view cgroup, const CgroupLabels& labels) {
  if (!labels.container.empty()) return !Named(labels);
  return labels.pod.empty() ? !AsContainerdsOwn(cgroup).empty() : labels.pod_name.empty();
}

uid_t OwnerOf(std::string_view cgroup) {
  static const RE2 kUsersOwn(R"(^/user\.slice/user-[0-9]+\.slice/user@([0-9]+)\.service/)");
  uid_t user = 0;
  return RE2::PartialMatch(std::string(cgroup), kUsersOwn, &user) ? user : 0;
}

CgroupLabels WithNames(const HostFiles& files, std::string_view cgroup, CgroupLabels labels) {
  if (const uid_t user = OwnerOf(cgroup); user != 0) {
    FindRootless(files, user, labels);
  } else if (!labels.pod.empty()) {
    FindInPod(files, labels);
  } else if (labels.container.empty()) {
    FindByCgroup(files, cgroup, labels);
  } else if (!AskDocker(files, {}, labels) && !AskPodman(files, {}, labels)) {
    AskContainerd(files, labels);
  }
  if (labels.image.starts_with("sha256:")) labels.image.clear();  // an id, which names nothing
  for (std::string* name :
       {&labels.container_name, &labels.image, &labels.pod_name, &labels.pod_namespace, &labels.workload}) {
    *name = name->size() > kMaxNameSize ? "" : Printable(*name);
    name->shrink_to_fit();
  }
  return labels;
}

}  // namespace profd::container
