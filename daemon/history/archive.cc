#include "daemon/history/archive.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "profd/base/calendar.h"
#include "profd/base/log.h"

namespace profd::history {
namespace {

constexpr int kWindowsBetweenAttempts = 6;

HistoryFault FaultOf(int code) {
  if (code == ENOSPC || code == EDQUOT) return HistoryFault::kDiskFull;
  if (code == EROFS || code == EACCES || code == EPERM) return HistoryFault::kReadOnly;
  return code == EPROTO ? HistoryFault::kNewerFormat : HistoryFault::kOther;
}

}  // namespace

Result<std::unique_ptr<Archive>> Archive::Open(ArchiveOptions options) {
  auto archive = std::make_unique<Archive>();
  archive->options_ = std::move(options);
  if (!archive->options_.directory.empty()) {
    const Result<> opened = archive->OpenDisk();
    if (!opened && opened.error().code == EWOULDBLOCK) return Failure(opened.error());
    if (!opened) archive->OnDiskFailure(opened.error());
  }
  archive->Publish();
  archive->opened_ = true;
  return archive;
}

std::string Archive::Path() const {
  return options_.directory.empty() ? "" : store::BlockFolder(options_.directory).path();
}

store::StoreLimits Archive::MemoryLimits() const {
  store::StoreLimits limits = options_.limits;
  limits.max_size = options_.memory_size;
  return limits;
}

Result<> Archive::LockDirectory() {
  const std::string& directory = options_.directory;
  if (store::IsAt(lock_, directory)) return {};
  lock_.Reset();
  std::error_code error;
  if (std::filesystem::create_directories(directory, error)) chmod(directory.c_str(), 0700);
  if (error) return FailErrno("its directory cannot be created", error.value());
  UniqueFd lock(open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!lock) return FailErrno("its directory cannot be opened");
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    return FailWith(EWOULDBLOCK, "another profd is already running with the state_dir {}; stop it, or set another",
                    directory);
  }
  lock_ = std::move(lock);
  return {};
}

Result<> Archive::OpenDisk() {
  PROFD_TRY(LockDirectory());
  if (!stores_.disk) {
    PROFD_TRY(Assign(stores_.disk, store::Store::Open(options_.directory, options_.limits)));
    stores_.summaries = std::make_shared<SummaryFolder>(options_.directory);
    if (const Result<> converted = stores_.disk->table().Convert(); !converted) {
      Log(LogLevel::kWarning, "the history of an earlier profd is read in place until it can be converted: {}",
          converted.error().message);
    }
  }
  PROFD_TRY(stores_.disk->table().CheckWritable());
  return stores_.disk->table().Mend();
}

void Archive::OnDiskFailure(const Error& error) {
  failure_ = fmt::format("new history is kept in memory only, as {} cannot be used: {}", Path(), error.message);
  failure_code_ = error.code;
  windows_since_attempt_ = 0;
}

void Archive::Mend() {
  if (!stores_.disk || !failure_.empty()) return;
  Result<> mended = LockDirectory();
  if (mended) mended = stores_.disk->table().Mend();
  if (!mended) OnDiskFailure(mended.error());
  Publish();
}

void Archive::Append(store::WindowId id, const Profile& window, store::WindowId keep_whole) {
  if (!failure_.empty() && ++windows_since_attempt_ >= kWindowsBetweenAttempts) Recover();
  bool stored = false;
  if (stores_.disk && failure_.empty()) {
    const Result<> appended = stores_.disk->Append(id, window);
    stored = appended.has_value();
    const Result<> done = stored ? stores_.disk->Trim(keep_whole) : appended;
    if (!done) OnDiskFailure(done.error());
  }
  if (const Result<> kept = stored ? Result<>() : AppendToMemory(id, window, keep_whole); !kept) {
    Log(LogLevel::kError, "a window of history is lost: {}", kept.error().message);
  }
  Publish();
}

Result<> Archive::AppendToMemory(store::WindowId id, const Profile& window, store::WindowId keep_whole) {
  if (!stores_.memory) {
    PROFD_TRY(Assign(stores_.memory, store::Store::Open("", MemoryLimits())));
    stores_.first_in_memory = id;
  }
  PROFD_TRY(stores_.memory->Append(id, window));
  return stores_.memory->Trim(keep_whole);
}

void Archive::Recover() {
  if (failure_.empty()) return;
  Result<> recovered = OpenDisk();
  if (recovered && stores_.memory) recovered = stores_.disk->Absorb(*stores_.memory);
  if (recovered) {
    Log(LogLevel::kInfo, "history is being written to {} again", Path());
    failure_.clear();
    stores_.memory.reset();
  } else {
    OnDiskFailure(recovered.error());
  }
  Publish();
}

void Archive::Close() {
  Mend();
  Recover();
  if (failure_.empty() || !stores_.memory) return;
  const std::vector<store::Activity> lost = stores_.memory->table().Activities({});
  if (lost.empty()) return;
  Log(LogLevel::kError, "the history from {} is lost: {}",
      FormatTimeRange({lost.front().range.start, lost.back().range.end}), failure_);
}

void Archive::Age(WallTime now, store::WindowId keep_whole) {
  Mend();
  // Deleting may be what frees a full disk. After any other failure, the files may not be ours.
  if (stores_.disk && (failure_.empty() || FaultOf(failure_code_) == HistoryFault::kDiskFull)) {
    std::ignore = stores_.disk->table().Convert();  // its failure was logged at the start, and loses nothing
    // A recovery that failed half-way left copies of blocks that memory holds. Rolled up, they would count twice.
    const store::WindowId keep_on_disk = stores_.memory ? std::min(keep_whole, stores_.first_in_memory) : keep_whole;
    Result<> aged = stores_.disk->Age(now, keep_on_disk);
    if (aged) aged = stores_.disk->Trim(keep_on_disk);
    if (!aged) OnDiskFailure(aged.error());
  }
  if (const Result<> aged = stores_.memory ? stores_.memory->Age(now, keep_whole) : Result<>(); !aged) {
    Log(LogLevel::kError, "history in memory cannot be rolled up: {}", aged.error().message);
  }
  Publish();
}

bool Archive::Summarize(size_t memory) {
  if (!stores_.disk || !failure_.empty() || !options_.limits.roll_up) return false;
  const size_t before = stores_.summaries->bytes();
  const bool more = stores_.summaries->Update(*stores_.disk, memory);
  if (stores_.summaries->bytes() != before) Publish();
  return more;
}

void Archive::SetLimits(const store::StoreLimits& limits, size_t memory_size) {
  options_.limits = limits;
  options_.memory_size = memory_size;
  if (stores_.disk) stores_.disk->SetLimits(limits);
  if (stores_.memory) stores_.memory->SetLimits(MemoryLimits());
  Publish();
}

void Archive::Publish() {
  StoreStatus status{.path = Path(), .problem = failure_};
  if (!status.path.empty()) status.max_bytes = static_cast<int64_t>(options_.limits.max_size);
  if (stores_.disk) status.bytes = static_cast<int64_t>(stores_.disk->bytes() + stores_.summaries->bytes());
  for (const auto& store : {stores_.memory, stores_.disk}) {
    if (const std::optional<WallTime> oldest = store ? store->oldest() : std::nullopt) status.oldest = *oldest;
  }
  HistoryFault fault = HistoryFault::kNone;
  if (const auto mishap = stores_.disk ? stores_.disk->table().mishap() : std::nullopt; mishap && failure_.empty()) {
    status.problem = mishap->message;
    fault = mishap->kind == store::Mishap::Kind::kDamage ? HistoryFault::kDamaged : HistoryFault::kDeleted;
  }
  if (!failure_.empty()) fault = FaultOf(failure_code_);
  if (opened_ && !status.problem.empty() && status.problem != status_.store.problem) {
    WriteLog(LogLevel::kError, status.problem);
  }
  const std::lock_guard lock(mutex_);
  published_ = stores_;
  status_ = {std::move(status), fault};
}

Archive::Stores Archive::View() const {
  const std::lock_guard lock(mutex_);
  return published_;
}

HistoryStatus Archive::status() const {
  const std::lock_guard lock(mutex_);
  return status_;
}

}  // namespace profd::history
