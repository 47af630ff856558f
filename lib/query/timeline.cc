#include "profd/query/timeline.h"

#include <algorithm>
#include <boost/container_hash/hash.hpp>

#include "lib/query/waits.h"
#include "profd/query/moments.h"

namespace profd {
namespace {

constexpr size_t kBytesPerEntry = 128;
constexpr size_t kEntriesPerSeries = 4;  // what a series takes before it has any point
// A shorter point of a recording would show the chance of sampling.
constexpr int64_t kLeastSamplesPerPoint = 10;

size_t HashOf(const Group& group) { return boost::hash_value(std::pair(group.option, group.value)); }

Usage UsageOfTotals(const Profile& profile) {
  const Measure time = profile.info.TimeMeasure();
  Usage usage;
  for (const auto& [task, totals] : profile.threads()) {
    const bool is_user = profile.names[task].kind == TaskKind::kUser;
    const double cpu = time.Nanoseconds(totals.cpu.count());
    usage += {.cpu = cpu,
              .kernel = is_user ? std::min(cpu, time.Nanoseconds(totals.kernel_cpu.count())) : cpu,
              .kthread = is_user ? 0 : cpu,
              .runnable = time.Nanoseconds(totals.runnable.count())};
  }
  return usage;
}

}  // namespace

Usage& Usage::operator+=(const Usage& other) {
  for (double Usage::* field : {&Usage::cpu, &Usage::kernel, &Usage::kthread, &Usage::runnable, &Usage::blocked,
                                &Usage::idle, &Usage::memory, &Usage::value}) {
    this->*field += other.*field;
  }
  return *this;
}

Selection ForTimeline(Selection selection) {
  selection.type = TypeChoice::kWall;
  selection.with_memory = true;
  return selection;
}

// Reads one profile, remembering the series of its ids.
class TimelineBuilder::Pass {
 public:
  Pass(TimelineBuilder& builder, const Profile& profile)
      : builder_(builder), names_(profile.names), time_(profile.info.TimeMeasure()), judge_(profile.names) {}

  Usage UsageOf(const SampleKey& key, int64_t value) {
    const bool is_time = key.type == SampleType::kCpu || IsWait(key.type);
    const double amount = is_time ? time_.Nanoseconds(value) : static_cast<double>(value);
    Usage usage{.value = Includes(builder_.selection_.type, key.type) ? amount : 0};
    if (key.type == SampleType::kRunnable) usage.runnable = amount;
    if (key.type == SampleType::kBlocked) usage.blocked = amount;
    if (key.type == SampleType::kMemory) usage.memory = amount;
    if (!builder_.selection_.include_idle && judge_.IsIdle(key)) usage.idle = amount;
    if (key.type != SampleType::kCpu) return usage;
    usage.cpu = amount;
    if (names_[key.task].kind != TaskKind::kUser) usage.kthread = usage.kernel = amount;
    if (key.stack != StackId::kEmpty && names_[names_[key.stack].front()].kind == FrameKind::kKernel)
      usage.kernel = amount;
    return usage;
  }

  // Null if no series were asked for.
  Series* SeriesOf(const SampleKey& key) {
    const std::optional<Breakdown>& by = builder_.request_.by;
    if (!by) return nullptr;
    Series*& series = series_[GroupIdentity(names_, key, *by)];
    if (series != nullptr) return series;
    const Group group = GroupOf(names_, key, *by);
    Tally& tally = builder_.tallies_[std::string(group.option) + " " + group.name];
    tally.group = group;
    if (!by->key) NoteOtherLabels(key, tally);
    return series = &tally.series;
  }

  void AddToPoint(size_t point, const SampleKey& key, int64_t value) {
    const Usage usage = UsageOf(key, value);
    builder_.timeline_.points[point].usage += usage;
    if (Series* series = SeriesOf(key)) series->points[point] += usage;
  }

  void AddToTotal(const Sample& sample) {
    if (Series* series = SeriesOf(sample.key)) series->total += UsageOf(sample.key, sample.amount.value);
  }

 private:
  void NoteOtherLabels(const SampleKey& key, Tally& tally) {
    const auto option = [](GroupKey label) { return TaskLabelOf(label)->option; };
    const auto* own = std::ranges::find(kServiceKeys, tally.group.option, option);
    if (own == kServiceKeys.end()) return;
    if (*own == By("command")) tally.units.insert(GroupName(names_, key, By("unit")));
    for (const GroupKey later : std::span(own + 1, kServiceKeys.end()))
      builder_.filed_elsewhere_[HashOf(GroupOf(names_, key, {later}))] |= 1U << (own - kServiceKeys.begin());
  }

  TimelineBuilder& builder_;
  const Dictionary& names_;
  Measure time_;
  WaitJudge judge_;
  boost::unordered_flat_map<uint64_t, Series*> series_;
};

TimelineBuilder::TimelineBuilder(Selection selection, TimelineRequest request, std::vector<WallTime> starts,
                                 size_t most_bytes)
    : selection_(std::move(selection)),
      request_(request),
      starts_(std::move(starts)),
      most_entries_(most_bytes / kBytesPerEntry) {
  timeline_.points.resize(std::max<size_t>(starts_.size(), 1));
}

bool TimelineBuilder::NeedsStacks() const { return SplitsThreads(selection_) || selection_.charge == Charge::kCause; }

size_t TimelineBuilder::PointOf(WallTime time) const {
  return std::max<size_t>(std::ranges::upper_bound(starts_, time) - starts_.begin(), 1) - 1;
}

void TimelineBuilder::ForgetGauges(size_t point) {
  const auto forget = [&](Usage& usage) {
    usage.memory = 0;
    if (selection_.type == TypeChoice::kMemory) usage.value = 0;
  };
  forget(timeline_.points[point].usage);
  for (auto& [name, tally] : tallies_) {
    forget(tally.series.total);
    if (const auto found = tally.series.points.find(point); found != tally.series.points.end()) forget(found->second);
  }
}

void TimelineBuilder::Add(const Profile& selected) {
  const ProfileInfo& info = selected.info;
  MergeInfo(info_, info);
  const size_t place = PointOf(info.range.start);
  TimelinePoint& point = timeline_.points[place];
  if (point.range == TimeRange{}) point.range = info.range;
  point.range = {std::min(point.range.start, info.range.start), std::max(point.range.end, info.range.end)};
  point.observed += info.observed;
  ForgetGauges(place);

  Usage exact = point.usage;
  Pass pass(*this, selected);
  for (const Sample& sample : selected.samples()) {
    pass.AddToPoint(place, sample.key, sample.amount.value);
    pass.AddToTotal(sample);
  }
  // Where whole threads are selected, the scheduler's own figures hold.
  if (!NeedsStacks() && !selected.threads().empty()) {
    exact += UsageOfTotals(selected);
    for (double Usage::* field : {&Usage::cpu, &Usage::kernel, &Usage::kthread, &Usage::runnable})
      point.usage.*field = exact.*field;
  }
  DropLightSeries();
}

double TimelineBuilder::Weight(const Tally& tally) const {
  const Usage& total = tally.series.total;
  if (selection_.type == TypeChoice::kMemory) return total.memory;
  const bool has_waits = Includes(selection_.type, SampleType::kBlocked);
  return total.value - (has_waits ? total.idle : 0) + (total.cpu + total.runnable + total.blocked - total.idle) * 1e-6;
}

void TimelineBuilder::DropLightSeries() {
  std::vector<std::pair<double, size_t>> sizes;
  size_t entries = 0;
  for (const auto& [name, tally] : tallies_)
    entries += sizes.emplace_back(Weight(tally), kEntriesPerSeries + tally.series.points.size()).second;
  if (entries <= most_entries_) return;
  std::ranges::sort(sizes);
  auto heaviest_dropped = sizes.begin();
  while ((entries -= heaviest_dropped->second) > most_entries_ / 2) ++heaviest_dropped;
  timeline_.series_left_out +=
      std::erase_if(tallies_, [&](const auto& entry) { return Weight(entry.second) <= heaviest_dropped->first; });
  timeline_.notes.emplace(
      "There are too many series to keep. Light ones are left out, and others may lack their start.");
}

// The same command may run inside a unit and outside, and a unit may hold containers.
Parameters TimelineBuilder::SelectorsOf(const Tally& tally) const {
  if (tally.group.option.empty()) return {};
  Parameters selectors = {{std::string(tally.group.option), tally.group.value}};
  const auto found = filed_elsewhere_.find(HashOf(tally.group));
  for (size_t rank = 0; found != filed_elsewhere_.end() && rank < kServiceKeys.size(); ++rank) {
    if ((found->second >> rank & 1U) == 0) continue;
    const std::string_view option = TaskLabelOf(kServiceKeys[rank])->option;
    const std::set<std::string> none = {std::string(kNoName)};
    for (const std::string& value : kServiceKeys[rank] == By("unit") ? tally.units : none)
      selectors.emplace_back(option, value);
  }
  return selectors;
}

Result<Timeline> TimelineBuilder::Finish() {
  info_.in_microseconds = false;
  PROFD_TRY(Assign(timeline_.measure, MeasureOf(info_, selection_.type)));
  timeline_.cpus = info_.cpus;
  std::vector<size_t> places;
  places.reserve(timeline_.points.size());
  size_t kept = 0;
  for (const TimelinePoint& point : timeline_.points) places.push_back(point.range == TimeRange{} ? kept : kept++);
  std::erase_if(timeline_.points, [](const TimelinePoint& point) { return point.range == TimeRange{}; });

  std::vector<const Tally*> ranked;
  ranked.reserve(tallies_.size());
  for (const auto& [name, tally] : tallies_) ranked.push_back(&tally);
  std::ranges::stable_sort(ranked, std::greater(), [&](const Tally* tally) { return Weight(*tally); });
  const size_t rows = std::min(ranked.size(), request_.rows);
  timeline_.series_left_out += ranked.size() - rows;
  for (const Tally* tally : std::span(ranked).first(rows)) {
    Series& series = timeline_.series.emplace_back(Series{tally->group.name, SelectorsOf(*tally), tally->series.total});
    for (const auto& [place, usage] : tally->series.points) series.points[places[place]] = usage;
  }
  return std::move(timeline_);
}

Result<Timeline> TimelineBuilder::OfRecording(const Profile& selected, const Selection& selection,
                                              const TimelineRequest& request) {
  const TimeRange range = selected.info.range;
  const Duration length = range.end - range.start;
  const Duration shortest = kLeastSamplesPerPoint * SamplePeriod(selected.info);
  const bool has_points = HasMoments(selected) && selection.type != TypeChoice::kMemory;
  const int64_t count =
      has_points ? std::clamp<int64_t>(length / shortest, 1, static_cast<int64_t>(request.points)) : 1;
  std::vector<WallTime> starts(count);
  for (int64_t point = 0; point < count; ++point) starts[point] = range.start + length / count * point;
  TimelineBuilder builder(selection, request, starts, SIZE_MAX);
  if (count == 1) {
    builder.Add(selected);
    return builder.Finish();
  }

  builder.info_ = selected.info;
  starts.push_back(range.end);
  std::vector<TimelinePoint>& points = builder.timeline_.points;
  for (int64_t point = 0; point < count; ++point)
    points[point] = {{starts[point], starts[point + 1]}, starts[point + 1] - starts[point]};
  Pass pass(builder, selected);
  for (const Sample& sample : selected.samples()) pass.AddToTotal(sample);
  for (const Event& event : selected.events.list()) {
    if (!IsMoment(event)) continue;
    for (size_t point = builder.PointOf(event.start); point <= builder.PointOf(event.end()); ++point) {
      if (const int64_t value = ValueWithin(event, points[point].range); value > 0)
        pass.AddToPoint(point, selected.events.KeyOf(event), value);
    }
  }
  return builder.Finish();
}

}  // namespace profd
