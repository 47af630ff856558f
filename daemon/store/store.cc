#include "daemon/store/store.h"

#include <algorithm>

#include "daemon/store/roll_up.h"

namespace profd::store {
namespace {

// Parts of max_size. The reserve is for the newest window, and for a roll-up while it is written.
constexpr size_t kReserveDivisor = 8;
constexpr size_t kBatchDivisor = 16;
constexpr size_t kBlockDivisor = 32;
constexpr size_t kLevelDivisor = 3;  // what a level may keep from being rolled up when space is short
// A block goes only once all of it is too old, so it spans no more than this part of max_age.
constexpr int kAgeDivisor = 8;

size_t RoomTaken(const Block& block) { return block.file.memory ? block.file.size : RoomOnDisk(block.file.size); }

int64_t RoomLeft(std::span<const Block> blocks, const StoreLimits& limits) {
  auto room = static_cast<int64_t>(limits.max_size - limits.max_size / kReserveDivisor);
  for (const Block& block : blocks) room -= static_cast<int64_t>(RoomTaken(block));
  return room;
}

size_t BytesAtLevel(std::span<const Block> blocks, int level) {
  size_t bytes = 0;
  for (const Block& block : blocks) bytes += block.level == level ? RoomTaken(block) : 0;
  return bytes;
}

Duration AgeToRollUp(std::span<const Block> blocks, int level, const StoreLimits& limits) {
  const double share = static_cast<double>(BytesAtLevel(blocks, level)) / static_cast<double>(limits.max_size);
  return share > kLevels[level].share ? kLevels[level].kept_at_least : kLevels[level].kept;
}

// Of each type in a rolled-up window: 400 at the default max_size, which then holds several weeks of any work.
size_t StacksToKeep(const StoreLimits& limits) {
  constexpr size_t kFewest = 256;
  constexpr size_t kSizePerStack = 655 * kKiB;
  constexpr size_t kMemoryPerStack = 2 * kKiB;
  return std::max(kFewest, std::min(limits.max_size / kSizePerStack, limits.block_memory / kMemoryPerStack));
}

struct DecodedBlock {
  BlockReader reader;
  bool whole = true;         // no damage was met
  bool has_unknown = false;  // data of a later profd was
};

// Visits the matching windows that come before any damage.
DecodedBlock DecodeBlock(WindowTable& table, const Block& block, const WindowFilter& filter,
                         const std::function<void(const WindowHead&, const DecodedWindow&, BlockReader&)>& visit) {
  const BlockFile file = block.Open();
  auto [records, damage] = file.List(block.id);
  if (damage) table.NoteDamage(block, block.file.size, *damage);
  while (!records.empty() && !filter.Matches(records.back().head)) records.pop_back();
  DecodedBlock decoded{
      BlockReader(records.empty() ? kStoreVersion : records[0].head.version, filter.stacks, filter.types.any()),
      !damage};
  for (const Record& record : records) {
    const bool matches = filter.Matches(record.head);
    const Result<DecodedWindow> window = file.Decode(record, decoded.reader, matches);
    if (!window) {
      table.NoteDamage(block, record.start, window.error());
      decoded.whole = false;
      break;
    }
    decoded.has_unknown |= record.has_unknown || decoded.reader.skipped();
    if (matches) visit(record.head, *window, decoded.reader);
  }
  return decoded;
}

struct Run {
  BlockReader reader;  // holds the sum of the matching windows
  std::vector<TimeRange> ranges;
};

Run SumOf(WindowTable& table, const Block& block, const WindowFilter& filter) {
  Run run;
  const auto add = [&](const WindowHead& head, const DecodedWindow& window, BlockReader& reader) {
    reader.AddToSum(window, filter.events);
    run.ranges.push_back(head.activity.range);
  };
  run.reader = DecodeBlock(table, block, filter, add).reader;
  if (filter.select_threads) run.reader.NarrowSum(filter.select_threads);
  return run;
}

}  // namespace

Result<std::unique_ptr<Store>> Store::Open(const std::string& state_dir, const StoreLimits& limits) {
  auto store = std::make_unique<Store>();
  PROFD_TRY(Assign(store->table_, WindowTable::Open(state_dir)));
  store->limits_ = limits;
  return store;
}

Duration Store::BlockLength(int level) const { return std::min(kLevels[level].block, limits_.max_age / kAgeDivisor); }

Result<> Store::Append(WindowId id, const Profile& window) {
  const WallTime start = window.info.range.start;
  if (!open_ || !InSamePeriod(open_->start, start, BlockLength(0)) ||
      !table_->EndsWith(open_->id, open_->last_window)) {
    // Only a recording, which is never rolled up, has room for its moments.
    open_ = OpenBlock{.writer = limits_.roll_up ? BlockWriter() : BlockWriter(kAllEvents), .id = id, .start = start};
  }
  const WindowHead head{.id = id, .last = id, .block = open_->id, .activity = ActivityOf(window)};
  const std::string record = ToRecord(head, Compress(open_->writer.Encode(window)));
  open_->bytes += record.size();
  open_->last_window = id;

  // Where one window alone nearly fills the dictionary, as with thousands of threads, the next ones mostly repeat it.
  const size_t memory = open_->writer.MemoryBytes();
  if (id == open_->id) open_->memory_limit = std::max(limits_.block_memory, memory + memory / 4);
  if (memory > open_->memory_limit || open_->bytes > limits_.max_size / kBlockDivisor) open_.reset();
  return table_->Append(head, record);
}

Result<> Store::Absorb(Store& other) {
  open_.reset();
  for (const Block& block : other.table_->Blocks()) PROFD_TRY(table_->Put(block.id, *block.file.memory, false));
  return {};
}

Result<> Store::Age(WallTime now, WindowId keep_whole) {
  for (const Block& block : table_->Blocks()) {
    // One that is damaged from its start has no known age, and is for Mend to set aside.
    if (block.file.size > 0 && block.range.end < now - limits_.max_age) PROFD_TRY(table_->Remove(block.id));
  }
  for (int level = 0; level + 1 < std::ssize(kLevels);) {
    const Blocks blocks = table_->Blocks();
    // Whole periods only, so that each becomes one block.
    const WallTime old = now - AgeToRollUp(blocks, level, limits_);
    const Blocks batch = OldestBatch(blocks, level, keep_whole, old - old.time_since_epoch() % BlockLength(level + 1));
    if (batch.empty()) {
      ++level;
    } else {
      PROFD_TRY(RollUpBatch(batch));
    }
  }
  return {};
}

Result<> Store::Trim(WindowId keep_whole) {
  while (true) {
    const Blocks blocks = table_->Blocks();
    if (RoomLeft(blocks, limits_) >= 0) return {};
    Blocks batch;
    for (int level = 0; batch.empty() && level + 1 < std::ssize(kLevels); ++level) {
      if (BytesAtLevel(blocks, level) <= limits_.max_size / kLevelDivisor) continue;
      batch = OldestBatch(blocks, level, keep_whole, WallTime::max());
    }
    PROFD_TRY(batch.empty() ? table_->Remove(blocks.front().id) : RollUpBatch(batch));
  }
}

// The first blocks of a level that began before `before` and belong in one block of the next level.
Store::Blocks Store::OldestBatch(const Blocks& blocks, int level, WindowId keep_whole, WallTime before) const {
  Blocks batch;
  size_t bytes = 0;
  for (const Block& block : blocks) {
    const bool in_use = (open_ && open_->id == block.id) || block.last_window >= keep_whole;
    const bool may_change = limits_.roll_up && !in_use && !block.old && !kept_as_is_.contains(block.id);
    const bool ready = may_change && block.level == level && block.range.start < before;
    if (batch.empty() && !ready) continue;
    bytes += block.file.size;
    const bool fits = batch.empty() || (bytes <= std::min(limits_.block_memory, limits_.max_size / kBatchDivisor) &&
                                        InSamePeriod(batch[0].range.start, block.range.start, BlockLength(level + 1)));
    if (!ready || !fits) break;
    batch.push_back(block);
  }
  return batch;
}

// It may take only the first blocks of the batch, or only find out that it must not take one.
Result<> Store::RollUpBatch(const Blocks& batch) {
  RollUp roll_up(batch.front().level + 1, StacksToKeep(limits_), limits_.block_memory);
  for (const Block& block : batch) {
    const DecodedBlock decoded = DecodeBlock(*table_, block, {}, std::bind_front(&RollUp::Add, &roll_up));
    if (!decoded.whole && block.file.file) return table_->Mend();
    if (!decoded.whole || decoded.has_unknown) {
      kept_as_is_.insert(block.id);
      return {};
    }
    if (roll_up.Full()) break;
  }
  return table_->Put(batch.front().id, roll_up.Finish(), true);
}

Result<> Store::Read(std::span<const Block> listed, const WindowFilter& filter, const Visit& visit,
                     const BoundedSum* destination, std::launch decoding) {
  Blocks blocks;
  std::ranges::copy_if(listed, std::back_inserter(blocks),
                       [&](const Block& block) { return Overlap(block.range, filter.range); });
  // Decoding is two fifths of a query's work, and needs nothing from the block before.
  std::future<Run> next;
  for (size_t i = 0; i < blocks.size(); ++i) {
    Run run = i == 0 ? SumOf(*table_, blocks[i], filter) : next.get();
    if (i + 1 < blocks.size()) next = std::async(decoding, [&, i] { return SumOf(*table_, blocks[i + 1], filter); });
    if (run.ranges.empty()) continue;
    const Reduction* reduction = destination == nullptr ? nullptr : destination->reduction();
    Profile sum;
    std::exchange(run.reader, BlockReader())
        .MoveSumTo(sum, reduction == nullptr ? Reduction() : *reduction, filter.types);
    PROFD_TRY(visit(std::move(sum), run.ranges));
  }
  return {};
}

Result<> Store::ReadInParts(const WindowFilter& filter, const Visit& visit, const PartOf& part_of) {
  Result<> outcome;
  std::vector<TimeRange> ranges;
  const auto end_run = [&](BlockReader& reader) {
    Profile sum;
    reader.MoveSumTo(sum, {}, filter.types);
    if (outcome && !ranges.empty()) outcome = visit(std::move(sum), ranges);
    ranges.clear();
  };
  const auto add = [&](const WindowHead& head, const DecodedWindow& window, BlockReader& reader) {
    if (!ranges.empty() && part_of(head.activity.range.start) != part_of(ranges[0].start)) end_run(reader);
    reader.AddToSum(window, filter.events);
    ranges.push_back(head.activity.range);
  };
  for (const Block& block : table_->Blocks()) {
    if (!outcome || !Overlap(block.range, filter.range)) continue;
    DecodedBlock decoded = DecodeBlock(*table_, block, filter, add);
    end_run(decoded.reader);
  }
  return outcome;
}

std::optional<WallTime> Store::oldest() const {
  std::optional<WallTime> oldest;
  for (const Block& block : table_->Blocks()) {
    if (block.file.size > 0) oldest = std::min(oldest.value_or(block.range.start), block.range.start);
  }
  return oldest;
}

WallTime Store::newest() const {
  WallTime newest;
  for (const Block& block : table_->Blocks()) newest = std::max(newest, block.range.end);
  return newest;
}

WindowId Store::last_id() const {
  const Blocks blocks = table_->Blocks();
  return blocks.empty() ? 0 : blocks.back().last_window;
}

size_t Store::SpareRoom() const { return std::max<int64_t>(RoomLeft(table_->Blocks(), limits_), 0); }

size_t Store::bytes() const {
  size_t bytes = 0;
  for (const Block& block : table_->Blocks()) bytes += block.file.size;
  return bytes;
}

}  // namespace profd::store
