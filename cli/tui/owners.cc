#include "cli/tui/owners.h"

#include <pwd.h>
#include <unistd.h>

#include <array>
#include <ctime>
#include <filesystem>

#include "profd/base/file.h"
#include "profd/base/text.h"
#include "profd/base/units.h"

namespace profd::cli::tui {
namespace {

std::string UserName(uid_t uid) {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> texts{};
  getpwuid_r(uid, &entry, texts.data(), texts.size(), &found);
  return found != nullptr ? found->pw_name : std::to_string(uid);
}

// The effective one. The owner of the folder in /proc is root for a process that has changed its user.
std::optional<uid_t> UidOf(int32_t pid) {
  const std::string status = ReadFile(fmt::format("/proc/{}/status", pid)).value_or("");
  for (const std::string_view line : Split(status, '\n')) {
    if (!line.starts_with("Uid:")) continue;
    const std::vector<std::string_view> fields = Split(line, '\t');
    if (fields.size() > 2) return ParseDecimal<uid_t>(fields[2]);
  }
  return std::nullopt;
}

// A pid that has been used again belongs to a process that started later, or within the range under another name.
bool StillRuns(const Profile& profile, const Task& task, WallTime boot) {
  constexpr size_t kStartField = 19;  // counted from the one after the name, which may hold anything
  const std::string stat = ReadFile(fmt::format("/proc/{}/stat", task.pid)).value_or("");
  const size_t name_end = stat.rfind(')');
  const std::vector<std::string_view> fields = Split(std::string_view(stat).substr(name_end + 1), ' ');
  if (fields.size() <= kStartField) return false;
  const int64_t ticks = ParseDecimal<int64_t>(fields[kStartField]).value_or(0);
  const std::string_view name = std::string_view(stat).substr(0, name_end).substr(stat.find('(') + 1);
  const std::string_view known = profile.names[task.process];
  return boot + Duration(std::chrono::seconds(1)) / sysconf(_SC_CLK_TCK) * ticks <= profile.info.range.end &&
         (task.kind == TaskKind::kKernelThread ? name.starts_with(known.substr(0, name.size())) : name == known);
}

}  // namespace

std::map<int32_t, std::string> OwnersOf(const Profile& profile) {
  std::error_code ignored;
  if (std::filesystem::read_symlink("/proc/self", ignored) != std::to_string(getpid())) return {};  // another's /proc
  timespec uptime{};
  clock_gettime(CLOCK_BOOTTIME, &uptime);
  const WallTime boot = WallNow() - std::chrono::seconds(uptime.tv_sec) - Duration(uptime.tv_nsec);

  std::map<int32_t, Task> latest;
  for (const ThreadRow& row : profile.threads()) latest[profile.names[row.task].pid] = profile.names[row.task];
  std::map<uid_t, std::string> users;
  std::map<int32_t, std::string> owners;
  for (const auto& [pid, task] : latest) {
    const std::optional<uid_t> uid = UidOf(pid);  // first, so that the check covers it
    if (!uid || !StillRuns(profile, task, boot)) continue;
    if (!users.contains(*uid)) users[*uid] = UserName(*uid);
    owners[pid] = users[*uid];
  }
  return owners;
}

}  // namespace profd::cli::tui
