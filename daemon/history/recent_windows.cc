#include "daemon/history/recent_windows.h"

#include "profd/profile/reduce.h"

namespace profd::history {
namespace {

constexpr size_t kRecentWindows = 8;  // more than the minute that a query covers by default
constexpr size_t kBacklogFactor = 4;  // of the budget, for windows that wait for a slow disk

auto OverlapsWith(const TimeRange& range) {
  return [range](const SharedProfile& slice) { return store::Overlap(slice->info.range, range); };
}

void Append(RecentWindows::Window& window, SharedProfile slice, SharedProfile so_far) {
  if (!so_far || window.slices.empty() || window.slices.back()->info.range.start != so_far->info.range.start) {
    window.slices.push_back(std::move(slice));
    return;
  }
  SharedProfile last = std::exchange(window.slices.back(), std::move(so_far));
  if (window.replaced.empty() || window.replaced.back()->info.range.end != last->info.range.end) {
    window.replaced.push_back(std::move(last));
  }
  window.replaced.push_back(std::move(slice));
}

}  // namespace

SharedProfile MergeSlices(const std::vector<SharedProfile>& slices, size_t limit) {
  if (slices.size() == 1) return slices.front();
  auto merged = std::make_shared<Profile>();
  for (const SharedProfile& slice : slices) {
    merged->Merge(*slice);
    ReduceToFit(*merged, limit);
  }
  merged->info.resolution = merged->info.range.end - merged->info.range.start;
  return merged;
}

void RecentWindows::SetLimits(size_t budget, size_t window_limit) {
  const std::lock_guard lock(mutex_);
  budget_ = budget;
  window_limit_ = window_limit;
}

bool RecentWindows::Add(SharedProfile slice, bool ends_window, SharedProfile so_far) {
  std::unique_lock lock(mutex_);
  const store::WindowId before = next_id_;
  const auto open = [&] { return !windows_.empty() && windows_.back().id == next_id_; };
  if (slice->info.observed > Duration::zero()) {
    if (open() && !store::Follows(windows_.back().slices.back()->info.range, slice->info.range)) ++next_id_;
    if (!open()) windows_.push_back({.id = next_id_});
    Append(windows_.back(), std::move(slice), std::move(so_far));
  }
  if (ends_window && open()) ++next_id_;
  Evict();
  const bool ended = next_id_ != before;
  const bool merge = open() && Bytes() > budget_;
  lock.unlock();
  if (merge) MergeOpenWindow();
  return ended;
}

void RecentWindows::EndWindow() { Add(std::make_shared<Profile>(), true); }

// Only the adding thread touches the window in progress, so readers need not wait for the merge.
// The last slice stays apart, as it may yet be replaced.
void RecentWindows::MergeOpenWindow() {
  std::unique_lock lock(mutex_);
  windows_.back().replaced.clear();
  std::vector<SharedProfile> slices = windows_.back().slices;
  if (slices.size() <= 2) return;
  const SharedProfile last = std::move(slices.back());
  slices.pop_back();
  const size_t limit = window_limit_;
  lock.unlock();
  SharedProfile merged = MergeSlices(slices, limit);
  lock.lock();
  windows_.back().slices = {std::move(merged), last};
}

size_t RecentWindows::Bytes() const {
  size_t bytes = 0;
  for (const Window& window : windows_) {
    for (const SharedProfile& slice : window.slices) bytes += slice->MemoryBytes();
    for (const SharedProfile& slice : window.replaced) bytes += slice->MemoryBytes();
  }
  return bytes;
}

void RecentWindows::Evict() {
  // Each query adds a slice. Those go first, or an open page would cost the times of samples, which only these hold.
  for (size_t older = 0; older + 1 < windows_.size() && Bytes() > budget_; ++older) windows_[older].replaced.clear();
  while (!windows_.empty() && windows_.front().id < next_to_store_ &&
         (windows_.size() > kRecentWindows || Bytes() > budget_)) {
    windows_.pop_front();
  }
  // The first is being written, and the last may be in progress.
  while (windows_.size() > 3 && Bytes() > kBacklogFactor * budget_) {
    windows_.erase(windows_.begin() + 1);
    ++dropped_;
  }
}

std::optional<RecentWindows::Window> RecentWindows::NextToStore() const {
  const std::lock_guard lock(mutex_);
  for (const Window& window : windows_) {
    if (window.id >= next_to_store_ && window.id < next_id_) return window;
  }
  return std::nullopt;
}

void RecentWindows::MarkStored(store::WindowId id) {
  const std::lock_guard lock(mutex_);
  next_to_store_ = id + 1;
  Evict();
}

RecentWindows::View RecentWindows::Slices(const TimeRange& range) const {
  const std::lock_guard lock(mutex_);
  View view{.first_id = windows_.empty() ? next_id_ : windows_.front().id};
  for (const Window& window : windows_) {
    for (const SharedProfile& slice : window.slices) {
      const size_t first = view.slices.size();
      std::ranges::copy_if(window.replaced, std::back_inserter(view.slices), OverlapsWith(slice->info.range));
      if (!std::ranges::all_of(std::span(view.slices).subspan(first), OverlapsWith(range))) continue;
      view.slices.resize(first);
      view.slices.push_back(slice);
    }
  }
  return view;
}

int64_t RecentWindows::dropped() const {
  const std::lock_guard lock(mutex_);
  return dropped_;
}

}  // namespace profd::history
