#include "daemon/history/history.h"

#include <algorithm>

#include "profd/base/calendar.h"

namespace profd::history {
namespace {

// No run makes this many windows, and runs number theirs from the time in nanoseconds, so their ids never meet.
constexpr store::WindowId kIdsPerRun = 100'000'000;
// A query that is under way may have taken these from memory, though they have been dropped there since.
constexpr store::WindowId kWindowsDuringQuery = 3;
// Enough to catch up with a week in minutes, and too few to be noticed.
constexpr int kSummariesPerWindow = 3;

}  // namespace

ArchiveOptions ToArchiveOptions(const HistoryOptions& options) {
  return {.directory = options.directory,
          .limits = {.max_size = options.max_size,
                     .max_age = options.max_age,
                     .block_memory = options.memory.For(budget::Use::kOpenBlock),
                     .roll_up = !options.keep_everything},
          .memory_size =
              options.memory.For(options.keep_everything ? budget::Use::kRecording : budget::Use::kStoreInMemory)};
}

Result<std::unique_ptr<History>> History::Open(const HistoryOptions& options) {
  Result<std::unique_ptr<Archive>> archive = Archive::Open(ToArchiveOptions(options));
  PROFD_TRY(archive);
  return std::unique_ptr<History>(new History(options, std::move(*archive)));
}

History::History(const HistoryOptions& options, std::unique_ptr<Archive> archive)
    : archive_(std::move(archive)),
      first_id_(std::max<store::WindowId>(WallNow().time_since_epoch().count(), archive_->last_id() + kIdsPerRun)),
      recent_(first_id_),
      newest_(archive_->newest()),
      clock_(newest_) {
  Reconfigure(options);
}

History::~History() {
  recent_.EndWindow();
  writer_.Stop();
  StoreWindows();
  archive_->Close();
}

void History::Reconfigure(const HistoryOptions& options) {
  memory_ = options.memory;
  recent_.SetLimits(RecentMemory(), ProfileMemory());
  writer_.Post([this, options] {
    const ArchiveOptions archive = ToArchiveOptions(options);
    archive_->SetLimits(archive.limits, archive.memory_size);
    if (schedule_ > 0) archive_->Recover();
    archive_->Summarize(0);  // there may be less room for them now
    ++schedule_;
    if (!options.keep_everything) AgeEvery(options.max_age, schedule_);
  });
}

void History::SetNearMemoryLimit(bool near_limit) {
  near_memory_limit_ = near_limit;
  recent_.SetLimits(RecentMemory(), ProfileMemory());
}

void History::Add(SharedProfile slice, bool ends_window, SharedProfile so_far) {
  const TimeRange& range = slice->info.range;
  if (range.start + store::kSeamTolerance < newest_) repeats_until_ = newest_;
  newest_ = std::max(newest_, range.end);
  if (recent_.Add(std::move(slice), ends_window, std::move(so_far))) {
    writer_.Post([this] {
      StoreWindows();
      Summarize();
    });
  }
}

void History::Summarize() {
  for (int made = 0; made < kSummariesPerWindow; ++made) {
    const std::lock_guard turn(copying_);
    if (!archive_->Summarize(near_memory_limit_ ? 0 : ProfileMemory())) return;
  }
}

void History::StoreWindows() {
  while (const std::optional<RecentWindows::Window> window = recent_.NextToStore()) {
    archive_->Mend();
    const std::lock_guard turn(copying_);
    archive_->Append(window->id, *MergeSlices(window->slices, ProfileMemory()), KeepWhole());
    recent_.MarkStored(window->id);
  }
}

store::WindowId History::KeepWhole() const { return recent_.Slices().first_id - kWindowsDuringQuery; }

void History::AgeEvery(Duration max_age, int schedule) {
  if (schedule != schedule_) return;
  if (const std::optional<WallTime> now = clock_.Now(WallNow(), MonoNow())) archive_->Age(*now, KeepWhole());
  const Duration pause = std::clamp<Duration>(max_age / 16, std::chrono::seconds(1), std::chrono::minutes(10));
  writer_.PostAt(MonoNow() + pause, [this, max_age, schedule] { AgeEvery(max_age, schedule); });
}

// Each window is taken from exactly one place, although it moves from memory to disk while we read.
History::Sources History::SourcesOf(const TimeRange& range) const {
  RecentWindows::View recent = recent_.Slices(range);  // first: what has left it is in the archive by now
  const Archive::Stores stores = archive_->View();
  store::WindowFilter filter{.range = range, .skip_from = recent.first_id, .skip_until = first_id_ + kIdsPerRun};
  Sources sources{.archive = stores};
  const bool all_recent = !recent.slices.empty() && recent.slices.front()->info.range.start <= range.start &&
                          range.start >= repeats_until_.load();
  if (stores.memory && !all_recent) {
    sources.stores.emplace_back(stores.memory, filter);
    filter.skip_from = std::min(filter.skip_from, stores.first_in_memory);
  }
  if (stores.disk && !all_recent) sources.stores.emplace(sources.stores.begin(), stores.disk, filter);
  std::erase_if(recent.slices, [&](const SharedProfile& slice) { return !store::Overlap(slice->info.range, range); });
  sources.slices = std::move(recent.slices);
  return sources;
}

void History::MendIfDamaged(store::Store& store) {
  if (store.table().HasDamage()) writer_.Post([this] { archive_->Mend(); });
}

Duration History::Extent(const TimeRange& range) const {
  return std::min(range.end, WallNow()) - std::max(range.start, status().store.oldest);
}

std::vector<store::Activity> History::Activities(const TimeRange& range) {
  const Sources sources = SourcesOf(range);
  std::vector<store::Activity> activities;
  for (const auto& [store, filter] : sources.stores) {
    std::ranges::copy(store->table().Activities(filter), std::back_inserter(activities));
    MendIfDamaged(*store);
  }
  // Slices are as short as clients make them, so they are put together again.
  const size_t stored = activities.size();
  for (const SharedProfile& slice : sources.slices) {
    const store::Activity activity = store::ActivityOf(*slice);
    const bool extends =
        activities.size() > stored && store::Follows(activities.back().range, activity.range) &&
        activity.range.end - activities.back().range.start < store::kLevels[0].window + store::kSeamTolerance;
    if (extends) {
      activities.back() += activity;
    } else {
      activities.push_back(activity);
    }
  }
  return activities;
}

HistoryStatus History::status() const {
  auto [store, fault] = archive_->status();
  const RecentWindows::View recent = recent_.Slices();
  if (store.oldest == WallTime() && !recent.slices.empty()) store.oldest = recent.slices.front()->info.range.start;
  if (const int64_t dropped = recent_.dropped(); dropped > 0 && fault == HistoryFault::kNone) {
    store.problem = fmt::format("{} windows were lost because the disk was too slow", dropped);
    fault = HistoryFault::kSlowDisk;
  }
  return {store, fault};
}

}  // namespace profd::history
