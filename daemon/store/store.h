#pragma once

#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "daemon/store/window_table.h"
#include "profd/base/file.h"

namespace profd::store {

struct StoreLimits {
  size_t max_size = 256 * kMiB;
  Duration max_age = std::chrono::days(7);
  size_t block_memory = 4 * kMiB;  // a block's dictionary stops growing here
  bool roll_up = true;
  bool operator==(const StoreLimits&) const = default;
};

// Numbers the parts of an answer, by the start of a window.
using PartOf = std::function<size_t(WallTime)>;

constexpr size_t RoomOnDisk(size_t bytes) {
  constexpr size_t kDiskUnit = 4 * kKiB;
  return (bytes + kDiskUnit - 1) / kDiskUnit * kDiskUnit;
}

// Windows under a limit of size and age. What always holds:
// - Every change is one append or one rename, so a crash leaves whole windows, each counted once.
// - Windows are ordered by id and only looked up by time, so no step of the clock can overwrite or reorder any.
// - A roll-up keeps every total but those of rare stacks, and the only other way out is the deletion of a whole block.
// One thread makes the changes, and any may read. Failures have the codes of WindowTable.
class Store {
 public:
  // An empty `state_dir` keeps it in memory.
  static Result<std::unique_ptr<Store>> Open(const std::string& state_dir, const StoreLimits& limits);
  void SetLimits(const StoreLimits& limits) { limits_ = limits; }

  Result<> Append(WindowId id, const Profile& window);
  // Adds all of another store.
  Result<> Absorb(Store& other);

  // Age rolls up and deletes what is old, and Trim does the same until the size fits.
  // Neither rolls up a window from `keep_whole` on, which readers may be taking from elsewhere.
  Result<> Age(WallTime now, WindowId keep_whole);
  Result<> Trim(WindowId keep_whole);

  // Visits the sum of each run of matching windows, oldest first, with the range of each of those windows. It passes
  // over windows that are damaged, and tells the table. Only the visit can make it fail.
  using Visit = std::function<Result<>(Profile, std::span<const TimeRange>)>;
  // Sums that are bound for `destination` come as coarse as it is, which is much faster than coarsening them later.
  // The next run is decoded during each visit. Deferring that takes longer, and holds one run in memory, not two.
  Result<> Read(const WindowFilter& filter, const Visit& visit, const BoundedSum* destination = nullptr,
                std::launch decoding = std::launch::async) {
    return Read(table_->Blocks(), filter, visit, destination, decoding);
  }
  // The same, of some of the blocks that the table has listed.
  Result<> Read(std::span<const Block> listed, const WindowFilter& filter, const Visit& visit,
                const BoundedSum* destination, std::launch decoding);
  // The same, but a run also ends wherever the part changes.
  Result<> ReadInParts(const WindowFilter& filter, const Visit& visit, const PartOf& part_of);

  WindowTable& table() { return *table_; }
  // The start of the oldest window and the end of the newest.
  std::optional<WallTime> oldest() const;
  WallTime newest() const;
  WindowId last_id() const;
  size_t bytes() const;
  // What it could still take before Trim had to act.
  size_t SpareRoom() const;

 private:
  struct OpenBlock {
    BlockWriter writer;
    WindowId id = 0;
    WindowId last_window = 0;
    WallTime start;
    size_t memory_limit = 0;
    size_t bytes = 0;
  };
  using Blocks = std::vector<Block>;

  Duration BlockLength(int level) const;
  Blocks OldestBatch(const Blocks& blocks, int level, WindowId keep_whole, WallTime before) const;
  Result<> RollUpBatch(const Blocks& batch);

  std::unique_ptr<WindowTable> table_;
  StoreLimits limits_;
  std::optional<OpenBlock> open_;
  std::set<WindowId> kept_as_is_;  // blocks with data of a later profd, which a roll-up would lose
};

}  // namespace profd::store
