#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "daemon/budget/memory_budget.h"
#include "daemon/history/archive.h"
#include "daemon/history/coverage.h"
#include "daemon/history/recent_windows.h"
#include "profd/base/worker.h"
#include "profd/query/timeline.h"
#include "profd/query/top.h"

namespace profd::history {

struct HistoryOptions {
  std::string directory;  // empty keeps history in memory
  size_t max_size = 256 * kMiB;
  Duration max_age = std::chrono::days(7);
  budget::MemoryBudget memory;
  bool keep_everything = false;  // never roll up or expire, as for a recording
  bool operator==(const HistoryOptions&) const = default;
};

ArchiveOptions ToArchiveOptions(const HistoryOptions& options);

struct Question {
  TimeRange range;
  Selection selection;
  std::function<bool()> cancelled;
};

// All that was collected, from the slice that has just ended to the oldest window on disk.
// Thread-safe, with one thread adding. The disk is written on a thread of its own.
class History {
 public:
  static Result<std::unique_ptr<History>> Open(const HistoryOptions& options);
  // Stores the window in progress.
  ~History();

  // `so_far` is as in collect::Slice.
  void Add(SharedProfile slice, bool ends_window, SharedProfile so_far = nullptr);
  // While it is, windows and answers get half their memory.
  void SetNearMemoryLimit(bool near_limit);
  bool near_memory_limit() const { return near_memory_limit_; }
  // Takes new limits, and tries a failed disk again. The directory stays.
  void Reconfigure(const HistoryOptions& options);

  // Each answers from every window that overlaps the range. The codes are EINVAL for a question that has no answer,
  // and ECANCELED once it is cancelled.
  // The matching part, as coarse as it must be to fit the memory.
  Result<Profile> Query(const Question& question, bool with_stacks = true);
  // As exact as what is stored.
  Result<Top> QueryTop(const Question& question, const TopRequest& request);
  Result<Timeline> QueryTimeline(const Question& question, const TimelineRequest& request);
  // Of all that was collected, from the heads of the windows alone.
  Result<Timeline> PlainTimeline(const TimeRange& range, size_t points);
  // The part of the range for which there can be history.
  Duration Extent(const TimeRange& range) const;

  HistoryStatus status() const;

 private:
  struct Sources {
    std::vector<std::pair<std::shared_ptr<store::Store>, store::WindowFilter>> stores;
    std::vector<SharedProfile> slices;
    Archive::Stores archive;
  };

  struct Scanner {
    std::function<void(Profile)> add;  // takes each selected part, oldest first
    bool in_microseconds = false;
    bool needs_stacks = true;
    const BoundedSum* sum = nullptr;    // where the parts are bound for, which need be no finer than it
    store::PartOf part_of;              // if set, windows for which it differs are never in one part
    const TopRequest* table = nullptr;  // if that is what they are bound for. Summaries may have it, for `add_table`
    std::function<Result<int64_t>(std::string_view)> add_table;
  };

  History(const HistoryOptions& options, std::unique_ptr<Archive> archive);
  Sources SourcesOf(const TimeRange& range) const;
  std::vector<store::Activity> Activities(const TimeRange& range);
  // Gives the gaps in the range.
  Result<std::vector<TimeRange>> Scan(const Question& question, const Scanner& scanner);
  Result<> RequirePids(const Sources& sources);
  void MendIfDamaged(store::Store& store);

  size_t RecentMemory() const { return memory_.load().For(budget::Use::kRecentWindows); }
  size_t ProfileMemory(budget::Use use = budget::Use::kProfile) const {
    return memory_.load().For(use, near_memory_limit_);
  }
  void StoreWindows();
  void Summarize();
  store::WindowId KeepWhole() const;
  void AgeEvery(Duration max_age, int schedule);

  std::unique_ptr<Archive> archive_;
  store::WindowId first_id_;
  RecentWindows recent_;
  std::atomic<budget::MemoryBudget> memory_;
  std::atomic<bool> near_memory_limit_ = false;
  std::mutex copying_;  // storing a window and adding a stored one to an answer take turns, as each needs much memory
  WallTime newest_;     // of all that was added
  std::atomic<WallTime> repeats_until_;  // the clock has stepped back from here, so stored windows overlap recent ones
  AgeingClock clock_;
  int schedule_ = 0;  // tells the current ageing timer from those of earlier configurations
  Worker writer_{"history"};
};

}  // namespace profd::history
