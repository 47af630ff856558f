#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "daemon/history/fault.h"
#include "daemon/history/summary_folder.h"
#include "daemon/store/store.h"
#include "profd/base/unique_fd.h"

namespace profd::history {

struct ArchiveOptions {
  std::string directory;  // empty keeps everything in memory
  store::StoreLimits limits;
  size_t memory_size = 4 * kMiB;  // of the windows that are kept in memory in place of the disk
  bool operator==(const ArchiveOptions&) const = default;
};

// The store on disk, and one in memory that takes over for as long as the disk fails.
// One thread makes the changes. View and status are for any thread, and never wait for the disk.
class Archive {
 public:
  // Fails only if another daemon has the directory. Any other problem is in the status, and later ones are logged too.
  static Result<std::unique_ptr<Archive>> Open(ArchiveOptions options);

  void Append(store::WindowId id, const Profile& window, store::WindowId keep_whole);
  void Age(WallTime now, store::WindowId keep_whole);
  void SetLimits(const store::StoreLimits& limits, size_t memory_size);
  // As SummaryFolder::Update.
  bool Summarize(size_t memory);
  // Acts on damage that readers have met, and on files that are gone.
  void Mend();
  // Tries the disk again, and moves there what memory has held meanwhile.
  void Recover();
  // Recovers for the last time, and logs what is lost if that fails.
  void Close();
  store::WindowId last_id() const { return stores_.disk ? stores_.disk->last_id() : 0; }
  WallTime newest() const { return stores_.disk ? stores_.disk->newest() : WallTime(); }

  struct Stores {
    std::shared_ptr<store::Store> disk;  // either may be null
    std::shared_ptr<store::Store> memory;
    store::WindowId first_in_memory = 0;       // the disk may come to hold these too while they are being read
    std::shared_ptr<SummaryFolder> summaries;  // with the disk
  };
  Stores View() const;
  HistoryStatus status() const;

 private:
  std::string Path() const;
  store::StoreLimits MemoryLimits() const;
  Result<> LockDirectory();
  Result<> OpenDisk();
  Result<> AppendToMemory(store::WindowId id, const Profile& window, store::WindowId keep_whole);
  void OnDiskFailure(const Error& error);
  void Publish();

  ArchiveOptions options_;
  UniqueFd lock_;
  Stores stores_;
  std::string failure_;  // why the disk is not being written
  int failure_code_ = 0;
  bool opened_ = false;
  int windows_since_attempt_ = 0;

  mutable std::mutex mutex_;
  Stores published_;
  HistoryStatus status_;
};

}  // namespace profd::history
