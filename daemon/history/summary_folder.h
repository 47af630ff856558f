#pragma once

#include <atomic>
#include <set>

#include "daemon/history/summary.h"
#include "daemon/store/store.h"

namespace profd::history {

// The summaries of a store's blocks: of each period that has ended, and of each block that is not rolled up, so that
// little is left to decode at the ends of a range. They hold nothing that the blocks lack. A file's name says exactly
// which blocks it is of, so none can be stale, and any may be missing. One thread updates, and any may read.
class SummaryFolder {
 public:
  explicit SummaryFolder(const std::string& state_dir) : path_(store::BlockFolder(state_dir).path() + "/summaries") {}

  using ReadBlocks = std::function<Result<>(std::span<const store::Block>)>;
  // With the range of each of its windows.
  using TakeSummary = std::function<Result<>(Summary, std::span<const TimeRange>)>;
  // Goes through the store in order, and takes summaries in place of blocks whose windows all match.
  Result<> Read(store::Store& store, const store::WindowFilter& filter, const SummaryNeed& need,
                const ReadBlocks& read_blocks, const TakeSummary& take) const;

  // Deletes what is outdated or has no room, and makes the newest summary that is missing, if it is given `memory`.
  // False once there is no more to make.
  bool Update(store::Store& store, size_t memory);
  size_t bytes() const { return bytes_; }

 private:
  struct Run {
    std::span<const store::Block> blocks;
    std::string name;
  };

  // In order, and each period before its own blocks.
  static std::vector<Run> RunsOf(std::span<const store::Block> blocks);
  Result<> Walk(std::span<const store::Block> blocks, std::span<const Run> runs, const SummaryNeed& need,
                const ReadBlocks& read_blocks, const TakeSummary& take) const;
  std::optional<Summary> Load(const Run& run, const SummaryNeed& need) const;
  std::set<std::string> Prune(std::span<const Run> runs, size_t room);
  Result<> Make(store::Store& store, const Run& run, std::span<const Run> runs, size_t memory, size_t room);

  std::string path_;
  size_t bytes_ = 0;
  std::set<std::string> given_up_;
  size_t finished_ = 0;  // a hash of the blocks for which there was last nothing to do
  mutable std::atomic<bool> met_damage_ = false;
};

// A table has the room of an answer with stacks, and of the copy that fitting one needs.
constexpr size_t MostRows(size_t profile_memory) {
  constexpr size_t kRowBytes = 400;
  return 2 * profile_memory / kRowBytes;
}

}  // namespace profd::history
