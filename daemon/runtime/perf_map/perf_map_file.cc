#include "daemon/runtime/perf_map/perf_map_file.h"

#include <fcntl.h>

#include <algorithm>

#include "daemon/process/proc_files.h"
#include "profd/base/file.h"
#include "profd/base/text.h"

namespace profd::runtime::perf_map {
namespace {

// The newest lines win, so the end of a longer map gives fewer names but no wrong ones.
constexpr uint64_t kMaxUnreadBytes = 64 * kMiB;
constexpr size_t kReadSize = 64 * kKiB;
constexpr size_t kMaxLineLength = 1024;

WallTime WallTimeOf(const timespec& time) {
  return WallTime(std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec));
}

Result<WallTime> StartOfProcess(const std::string& folder) {
  const Result<std::string> stat = ReadFile(folder + "/stat");
  PROFD_TRY(stat);
  const std::optional<uint64_t> ticks = process::StartTicksInStat(*stat);
  if (!ticks) return Fail("{}/stat has no start time", folder);
  timespec uptime{};
  clock_gettime(CLOCK_BOOTTIME, &uptime);
  return WallNow() - WallTimeOf(uptime).time_since_epoch() +
         std::chrono::milliseconds(*ticks * 1000 / sysconf(_SC_CLK_TCK));
}

Result<PerfMapPlace> PlaceOfThread(const std::string& folder, const std::string& process_folder) {
  // "root" is the kernel's own link, and no other is followed.
  UniqueFd tmp(open((folder + "/root/tmp").c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (!tmp) return FailErrno("its /tmp");
  const Result<std::string> status = ReadFile(folder + "/status");
  PROFD_TRY(status);
  const Result<WallTime> start = StartOfProcess(process_folder);
  PROFD_TRY(start);
  std::vector<int64_t> pids = process::StatusNumbers(*status, "NStgid");
  if (pids.empty()) pids = process::StatusNumbers(*status, "Tgid");
  if (pids.empty()) return Fail("{}/status has no process id", folder);
  return PerfMapPlace{std::move(tmp), fmt::format("perf-{}.map", pids.back()), process::StatusNumbers(*status, "Uid"),
                      *start};
}

}  // namespace

Result<PerfMapPlace> FindPerfMapPlace(int32_t pid, int32_t tid) {
  Result<PerfMapPlace> place = Fail("the process ended before we could look for its perf map");
  process::VisitThreadFolders(pid, tid, [&](const std::string& folder) {
    place = PlaceOfThread(folder, folder.substr(0, folder.find("/task/")));
    return place.has_value() || (place.error().code != ENOENT && place.error().code != ESRCH);
  });
  return place;
}

Result<> PerfMapFile::CheckTrust(const struct stat& status) const {
  constexpr Duration kClockSlack = std::chrono::milliseconds(50);  // both times are in ticks
  if (S_ISLNK(status.st_mode) || (S_ISREG(status.st_mode) && status.st_nlink > 1))
    return Fail("the perf map is a link");
  if (!S_ISREG(status.st_mode)) return Fail("the perf map is not a regular file");
  if (status.st_uid != 0 && std::ranges::count(place_.owners, status.st_uid) == 0) {
    return Fail("the perf map belongs to another user");
  }
  if (status.st_mtim.tv_sec <= std::chrono::system_clock::to_time_t(place_.process_start) &&
      (status.st_mtim.tv_sec < 0 || WallTimeOf(status.st_mtim) + kClockSlack < place_.process_start)) {
    return Fail("the perf map was left by an earlier process");
  }
  return {};
}

Result<> PerfMapFile::Open() {
  // O_PATH opens nothing, so a FIFO or a device is seen for what it is before it can block or act.
  const UniqueFd found(openat(place_.folder.get(), place_.name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  if (!found && errno == ENOENT && file_) return {};  // deleted, but ours to read still
  struct stat status{};
  if (!found || fstat(found.get(), &status) != 0) return FailErrno("the perf map");
  if (file_ && status.st_ino == inode_) return {};
  file_.Reset();
  StartOver();
  PROFD_TRY(CheckTrust(status));
  file_.Reset(open(fmt::format("/proc/thread-self/fd/{}", found.get()).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file_) return FailErrno("the perf map");
  inode_ = status.st_ino;
  return {};
}

void PerfMapFile::StartOver() {
  index_ = {};
  position_ = 0;
  inside_line_ = false;
  fingerprint_.clear();
}

std::string PerfMapFile::ReadAt(uint64_t position, size_t size) const {
  std::string bytes(size, '\0');
  const ssize_t got = TEMP_FAILURE_RETRY(pread(file_.get(), bytes.data(), size, static_cast<off_t>(position)));
  bytes.resize(std::max<ssize_t>(got, 0));
  return bytes;
}

std::string PerfMapFile::Fingerprint() const {
  const size_t size = std::min<uint64_t>(position_, kMaxLineLength);
  return ReadAt(position_ - size, size);
}

Result<> PerfMapFile::Update(size_t memory_limit) {
  PROFD_TRY(Open());
  struct stat status{};
  if (fstat(file_.get(), &status) != 0) return FailErrno("the perf map");
  const auto size = static_cast<uint64_t>(status.st_size);
  if (size < position_ || Fingerprint() != fingerprint_) StartOver();
  if (size - position_ > kMaxUnreadBytes) {
    StartOver();
    position_ = size - kMaxUnreadBytes;
    inside_line_ = true;
  }
  while (position_ < size) {
    const std::string text = ReadAt(position_, kReadSize);
    const size_t first_end = text.find('\n');
    if (first_end == std::string::npos && text.size() < kReadSize) break;  // the rest is still to be written
    if (first_end == std::string::npos || inside_line_) {
      inside_line_ = first_end == std::string::npos;
      position_ += inside_line_ ? text.size() : first_end + 1;
    } else {
      position_ += index_.AddLines(text, position_);
      index_.ShrinkTo(memory_limit);
    }
  }
  index_.ShrinkTo(memory_limit);
  fingerprint_ = Fingerprint();
  return {};
}

std::string PerfMapFile::NameAt(uint64_t address) const {
  const std::optional<uint64_t> position = index_.Find(address);
  if (!position) return {};
  const std::string text = ReadAt(*position, kMaxLineLength);
  const auto line = ParsePerfMapLine(std::string_view(text).substr(0, text.find('\n')));
  return line && address >= line->start && address < line->end ? std::string(line->name) : std::string();
}

}  // namespace profd::runtime::perf_map
