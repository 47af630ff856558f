#include "profd/base/cgroup_mount.h"

#include <sys/stat.h>

#include <boost/algorithm/string/replace.hpp>

#include "profd/base/file.h"
#include "profd/base/host.h"
#include "profd/base/text.h"

namespace profd {
namespace {

// The kernel escapes only these four.
std::string UnescapeMountPath(std::string_view field) {
  std::string path(field);
  boost::replace_all(path, R"(\040)", " ");
  boost::replace_all(path, R"(\011)", "\t");
  boost::replace_all(path, R"(\012)", "\n");
  boost::replace_all(path, R"(\134)", "\\");
  return path;
}

// A container that sees the machine's processes must name cgroups as the machine does, though it has only its own.
bool SeesOnlyItsOwnCgroups() {
  struct stat ours{};
  struct stat machines{};
  return stat("/proc/self/ns/cgroup", &ours) == 0 && stat("/proc/1/ns/cgroup", &machines) == 0 &&
         ours.st_ino != machines.st_ino;
}

}  // namespace

std::string CgroupMountIn(std::string_view mountinfo) {
  constexpr size_t kRoot = 3;
  constexpr size_t kPoint = 4;
  std::vector<std::string_view> widest;
  for (const std::string_view line : Split(mountinfo, '\n')) {
    const size_t type = line.find(" - cgroup2 ");
    if (type == std::string_view::npos) continue;
    const std::vector<std::string_view> fields = Split(line.substr(0, type), ' ');
    if (fields.size() > kPoint && (widest.empty() || fields[kRoot].size() < widest[kRoot].size())) widest = fields;
  }
  return widest.empty() ? "" : UnescapeMountPath(widest[kPoint]);
}

Result<std::string> CgroupMountPoint() {
  const Result<std::string> mountinfo =
      ReadFile(SeesOnlyItsOwnCgroups() ? "/proc/1/mountinfo" : "/proc/self/mountinfo");
  PROFD_TRY(mountinfo);
  std::string mount = CgroupMountIn(*mountinfo);
  if (mount.empty()) return Fail("cgroup v2 is not mounted; mount it with: mount -t cgroup2 none DIRECTORY");
  return mount;
}

Result<uint64_t> CgroupId(std::string_view path) {
  const Result<std::string> mount = CgroupMountPoint();
  PROFD_TRY(mount);
  const std::string given = path.starts_with('/') ? std::string(path) : fmt::format("/{}", path);
  const std::string host(SeesOnlyItsOwnCgroups() ? kHostRoot : "");
  const std::string folder = host + ((given + "/").starts_with(*mount + "/") ? given : *mount + given);
  struct stat root{};
  struct stat status{};
  if (stat((host + *mount).c_str(), &root) != 0) return FailErrno(*mount);
  const bool found = stat(folder.c_str(), &status) == 0;
  if (!found && errno != ENOENT && errno != ENOTDIR) return FailErrno(folder);
  if (!found || !S_ISDIR(status.st_mode) || status.st_dev != root.st_dev) {
    return FailWith(
        ENOENT,
        "there is no cgroup {} under {}: give a path such as /system.slice, as in the line 0:: of /proc/PID/cgroup",
        Printable(path), *mount);
  }
  return status.st_ino;
}

}  // namespace profd
