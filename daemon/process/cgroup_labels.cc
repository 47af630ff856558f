#include "daemon/process/cgroup_labels.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/replace.hpp>

#include "profd/base/text.h"

namespace profd::process {
namespace {

bool IsHexDigit(char c) { return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'f'); }

bool IsUnitWithProcesses(std::string_view name) {
  constexpr auto kSuffixes = std::to_array<std::string_view>({".service", ".scope", ".socket", ".mount", ".swap"});
  return std::ranges::any_of(kSuffixes, [&](std::string_view suffix) { return name.ends_with(suffix); });
}

// "ID", "RUNTIME-ID", "RUNTIME-ID.scope" or "SLICE:RUNTIME:ID".
std::string_view ContainerOf(std::string_view name) {
  constexpr size_t kIdLength = 64;
  if (name.ends_with(".scope")) name.remove_suffix(std::string_view(".scope").size());
  const std::string_view id = name.substr(name.find_last_of("-:") + 1);
  const bool monitor = name.find("conmon-") != std::string_view::npos;  // runs beside the container, not in it
  return id.size() == kIdLength && std::ranges::all_of(id, IsHexDigit) && !monitor ? id : std::string_view();
}

// A unit may make any cgroups below its own, so the first one counts, except that a user's manager holds real units.
std::string_view UnitOf(const std::vector<std::string_view>& names) {
  std::string_view unit;
  for (std::string_view name : names) {
    if (name.starts_with('_')) name.remove_prefix(1);  // systemd's escape for names that the kernel reserves
    if (name.ends_with(".slice")) continue;
    if (!IsUnitWithProcesses(name)) {
      // The units inside a container are not this machine's.
      if (!unit.empty() || !ContainerOf(name).empty() || name.starts_with("lxc")) break;
      continue;
    }
    unit = name;
    if (!name.starts_with("user@")) break;
  }
  return unit;
}

// "podUID", or "kubepods-CLASS-podUID.slice" with underscores for dashes. A static pod's uid has no dashes.
std::string PodOf(std::string_view name) {
  constexpr size_t kUidDigits = 32;
  name = name.substr(0, name.find(".slice"));
  const size_t mark = name.rfind("pod");
  if (mark == std::string_view::npos || (mark > 0 && name[mark - 1] != '-')) return {};
  std::string uid(name.substr(mark + std::string_view("pod").size()));
  std::ranges::replace(uid, '_', '-');
  const size_t digits = std::ranges::count_if(uid, IsHexDigit);
  const size_t dashes = std::ranges::count(uid, '-');
  return digits == kUidDigits && digits + dashes == uid.size() ? uid : std::string();
}

// LXC and systemd-nspawn put a container's name in its cgroup. `before` and `after` are the parts beside `name`.
std::string NamedContainerOf(std::string_view before, const std::string& name, std::string_view after) {
  static const RE2 kLxc(R"(lxc\.payload\.(.+))");
  static const RE2 kNspawnService(R"(systemd-nspawn@(.+)\.service)");
  static const RE2 kMachineScope(R"((?:machine-)?(.+)\.scope)");
  if (before == "lxc" || before == "lxc.payload") return name;
  std::string found;
  if (RE2::FullMatch(name, kLxc, &found) || after != "payload") return found;
  if (!RE2::FullMatch(name, kNspawnService, &found) && before == "machine.slice") {
    RE2::FullMatch(name, kMachineScope, &found);
  }
  return boost::replace_all_copy(found, R"(\x2d)", "-");
}

}  // namespace

CgroupLabels LabelsOfCgroup(std::string_view path) {
  const std::vector<std::string_view> names = Split(path, '/');
  CgroupLabels labels{.unit = std::string(UnitOf(names))};
  // Where containers nest, the innermost wins.
  for (size_t i = 0; i < names.size(); ++i) {
    const std::string_view before = i > 0 ? names[i - 1] : "";
    const std::string_view after = i + 1 < names.size() ? names[i + 1] : "";
    if (const std::string_view id = ContainerOf(names[i]); !id.empty()) {
      labels.container = id;
      labels.container_name.clear();
    } else if (const std::string name = NamedContainerOf(before, std::string(names[i]), after); !name.empty()) {
      labels.container = labels.container_name = name;
    }
    if (std::string pod = PodOf(names[i]); !pod.empty()) labels.pod = std::move(pod);
  }
  return labels;
}

}  // namespace profd::process
