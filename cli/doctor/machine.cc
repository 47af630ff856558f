#include "cli/doctor/machine.h"

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <string_view>

#include "profd/base/cgroup_mount.h"
#include "profd/base/file.h"

namespace profd::cli::doctor {
namespace {

// The text after `open`, up to `close`.
std::string_view Between(std::string_view text, std::string_view open, char close) {
  const size_t start = text.find(open);
  if (start == std::string_view::npos) return {};
  text.remove_prefix(start + open.size());
  return text.substr(0, text.find(close));
}

template <typename T = int64_t>
std::optional<T> LeadingNumber(std::string_view text, int base = 10) {
  T value = 0;
  if (std::from_chars(text.begin(), text.end(), value, base).ec != std::errc()) return std::nullopt;
  return value;
}

// One that is named for its kind of core lists the CPUs of that kind.
bool HasCorePmu(const std::string& sources) {
  std::error_code error;
  return std::ranges::any_of(std::filesystem::directory_iterator(sources, error), [&](const auto& source) {
    return std::filesystem::exists(source.path() / "cpus", error);
  });
}

}  // namespace

Machine ReadMachine(const std::string& root) {
  const auto read = [&](const std::string& path) { return ReadFile(root + path).value_or(""); };
  const auto exists = [&](const std::string& path) { return access((root + path).c_str(), F_OK) == 0; };
  const auto sysctl = [&](const std::string& name) { return LeadingNumber(read("/proc/sys/kernel/" + name)); };
  const auto has_events = [&](const std::string& source) { return exists("/sys/bus/event_source/devices/" + source); };
  // Only the first user namespace maps every id.
  const std::string uid_map = read("/proc/self/uid_map");

  return {
      .release = std::string(Between(read("/proc/sys/kernel/osrelease"), "", '\n')),
      .capabilities = LeadingNumber<uint64_t>(Between(read("/proc/self/status"), "\nCapEff:\t", '\n'), 16).value_or(0),
      .user_namespace = !uid_map.empty() && !uid_map.ends_with(" 4294967295\n"),
      .btf = exists("/sys/kernel/btf/vmlinux"),
      .cgroup2_mount = CgroupMountIn(read("/proc/self/mountinfo")),
      .lockdown = std::string(Between(read("/sys/kernel/security/lockdown"), "[", ']')),
      .perf_event_paranoid = sysctl("perf_event_paranoid"),
      .max_sample_rate = sysctl("perf_event_max_sample_rate").value_or(0),
      .kptr_restrict = sysctl("kptr_restrict").value_or(0),
      .kallsyms = exists("/proc/kallsyms"),
      .hardware_counters = has_events("cpu") || HasCorePmu(root + "/sys/bus/event_source/devices"),
      .kprobes = has_events("kprobe"),
      .uprobes = has_events("uprobe"),
  };
}

}  // namespace profd::cli::doctor
