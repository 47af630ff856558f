#include "daemon/store/roll_up.h"

namespace profd {
namespace {

// Copies from one block to another without pids, tids and CPU numbers.
class RollUpCopier {
 public:
  RollUpCopier(const BlockReader& from, BlockWriter& to) : from_(from), to_(to), import_(from.names(), to.names()) {}

  void Copy(const DecodedWindow& window) {
    for (const ThreadRow& row : window.threads) to_.AddThread(Copy(row.task), row.totals);
    for (const auto& [key, amount] : window.samples) to_.Add(Copy(key), amount);
  }

 private:
  TaskId Copy(TaskId id) {
    const auto [entry, added] = tasks_.try_emplace(id);
    if (!added) return entry->second;
    Task task = from_.names()[id];
    task.pid = task.tid = 0;
    for (StringId* text :
         {&task.process, &task.thread, &task.start_function, &task.cgroup, &task.unit, &task.container, &task.pod}) {
      *text = import_(*text);
    }
    return entry->second = to_.names().Intern(task);
  }

  KeyId Copy(KeyId id) {
    const auto [entry, added] = keys_.try_emplace(id);
    if (!added) return entry->second;
    const SampleKey& key = from_.key(id);
    SampleKey copy = key;
    copy.task = copy.cause = copy.waker = TaskId::kNone;
    copy = Import(copy, import_);
    copy.task = Copy(key.task);
    copy.cause = Copy(key.cause);
    copy.waker = Copy(key.waker);
    copy.cpu = kNoCpu;
    return entry->second = to_.Intern(copy);
  }

  const BlockReader& from_;
  BlockWriter& to_;
  Importer import_;
  boost::unordered_flat_map<TaskId, TaskId> tasks_;
  boost::unordered_flat_map<KeyId, KeyId> keys_;
};

}  // namespace

Result<> RollUp::Add(const std::vector<StoredWindow>& block) {
  BlockReader reader;
  std::optional<RollUpCopier> copier(std::in_place, reader, writer_);
  for (const StoredWindow& part : block) {
    const Result<DecodedWindow> decoded = Decode(part, reader);
    PROFD_TRY(decoded);
    const bool full = writer_.MemoryBytes() > block_memory_;
    if (full || !Extends(part)) FinishWindow();
    if (full) {
      writer_ = BlockWriter();
      block_.reset();
      copier.emplace(reader, writer_);
    }
    if (!block_) block_ = part.id;
    if (window_) {
      window_->activity += part.activity;
    } else {
      window_ = StoredWindow{.id = part.id, .block = *block_, .level = level_, .activity = part.activity};
    }
    MergeInfo(info_, decoded->info);
    copier->Copy(*decoded);
  }
  return {};
}

std::vector<StoredWindow> RollUp::Finish() {
  FinishWindow();
  return std::move(finished_);
}

bool RollUp::Extends(const StoredWindow& window) const {
  return window_ && Follows(info_.range, window.activity.range) &&
         InSamePeriod(info_.range.start, window.activity.range.start, kLevels[level_].window);
}

void RollUp::FinishWindow() {
  if (!window_) return;
  info_.resolution = info_.range.end - info_.range.start;
  window_->compressed = Compress(writer_.Finish(info_));
  finished_.push_back(std::move(*window_));
  window_.reset();
  info_ = {};
}

}  // namespace profd
