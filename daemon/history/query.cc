// How History answers queries: it selects from one stretch of windows after another, and adds each to the answer.

#include <algorithm>

#include "daemon/history/history.h"
#include "profd/base/calendar.h"
#include "profd/profile/long_waits.h"
#include "profd/profile/reduce.h"
#include "profd/query/gauges.h"
#include "profd/query/memory.h"
#include "profd/query/stack_edits.h"

namespace profd::history {
namespace {

// A longer query has whole blocks to decode beside its answer, so that gets half the memory.
constexpr Duration kBriefQuery = std::chrono::minutes(2);

store::SampleTypes TypesOf(const Selection& selection) {
  store::SampleTypes types;
  for (size_t type = 0; type < types.size(); ++type) types[type] = Includes(selection, static_cast<SampleType>(type));
  return types;
}

void AddGaps(const std::vector<TimeRange>& gaps, ProfileInfo& info) {
  info.gaps.insert(info.gaps.end(), gaps.begin(), gaps.end());
  std::ranges::sort(info.gaps, {}, &TimeRange::start);
}

void NoteLosses(const Archive::Stores& stores, const TimeRange& range, ProfileInfo& info) {
  if (!stores.disk) return;
  for (const TimeRange& lost : stores.disk->table().Losses()) {
    if (!store::Overlap(lost, range)) continue;
    const std::string when =
        lost.start == WallTime() ? "before " + FormatLocalTime(lost.end) : "within " + FormatTimeRange(lost);
    info.notes.insert(fmt::format("A damaged file has cost history {}.", when));
  }
}

// Settles long waits one part at a time. Time with no waker is held back for the next part, which may claim it.
void SettleAndHoldBack(Profile& part, WallTime start, size_t room, Profile& held) {
  const Profile earlier = std::exchange(held, {});
  Importer into_part(earlier.names, part.names);
  for (const auto& [key, amount] : earlier.samples()) part.Add(Import(key, into_part), amount);
  if (start != WallTime()) part.info.range.start = start;
  SettleLongWaits(part);
  Importer into_held(part.names, held.names);
  std::erase_if(part.EditSamples(), [&](const Sample& sample) {
    const bool holds = MayBeClaimed(sample.key) && held.MemoryBytes() < room;
    if (holds) held.Add(Import(sample.key, into_held), sample.amount);
    return holds;
  });
}

// The first release stored no verdict, so there only the stack can tell whether a wait is idle.
bool LacksVerdict(const Sample& sample) {
  return sample.key.type == SampleType::kBlocked && sample.key.idle == Idle::kUnjudged &&
         (sample.key.reason != WaitReason::kUnknown || sample.amount.samples != 0);
}

// 63 bits of nanoseconds are a week of 15,000 threads. A sum that outgrows them is made again in microseconds.
template <typename Attempt>
auto InFinestUnit(Attempt attempt) {
  auto answer = attempt(false);
  return answer || answer.error().code != EOVERFLOW ? std::move(answer) : attempt(true);
}

}  // namespace

Result<> History::RequirePids(const Sources& sources) {
  WallTime rolled_until;
  for (auto [store, filter] : sources.stores) {
    filter.min_level = 1;
    for (const store::Activity& window : store->table().Activities(filter)) {
      rolled_until = std::max(rolled_until, window.range.end);
    }
  }
  if (rolled_until == WallTime()) return {};
  return FailWith(EINVAL,
                  "history up to {} is rolled up and has no pids, tids or CPU numbers; start later, "
                  "or select by name with --comm, --thread or --unit",
                  FormatLocalTime(std::chrono::ceil<std::chrono::seconds>(rolled_until)));
}

Result<std::vector<TimeRange>> History::Scan(const Question& question, const Scanner& scanner) {
  const Result<Selector> selector = Selector::Create(question.selection);
  if (!selector) return FailWith(EINVAL, "{}", selector.error().message);
  TimeRange range = question.range;
  if (IsGauge(question.selection.type) && question.selection.events.empty()) {
    // Only the last window counts.
    const std::vector<store::Activity> windows = Activities(range);
    if (!windows.empty()) range.start = std::min(windows.back().range.end, range.end) - Duration(1);
  }
  const Sources sources = SourcesOf(range);
  // Events keep their ids.
  if (question.selection.with_samples && SelectsByIds(question.selection)) PROFD_TRY(RequirePids(sources));

  std::vector<TimeRange> covered;
  double sum = 0;
  const auto add_selected = [&](Profile part, std::span<const TimeRange> ranges) -> Result<> {
    if (question.cancelled && question.cancelled()) return FailWith(ECANCELED, "the client has gone");
    const std::lock_guard turn(copying_);
    if (IsGauge(question.selection.type) && scanner.needs_stacks && !part.samples().empty())
      part.info.notes.emplace(kGrowthNote);
    if (scanner.in_microseconds) part.ConvertToMicroseconds();
    sum += Magnitude(part, scanner.sum != nullptr);
    if (sum > kLargestTotal) return FailWith(EOVERFLOW, "{}", kTooLargeTotal);
    covered.insert(covered.end(), ranges.begin(), ranges.end());
    scanner.add(std::move(part));
    return {};
  };
  const auto add = [&](Profile part, std::span<const TimeRange> ranges) {
    selector->Apply(part);
    return add_selected(std::move(part), ranges);
  };
  const auto add_summary = [&](Summary summary, std::span<const TimeRange> ranges) -> Result<> {
    if (summary.tables.empty()) return add(std::move(summary.sums), ranges);
    for (const auto& [table, saved] : summary.tables) {
      PROFD_TRY(scanner.add_table(saved).map([&](int64_t total) { sum += static_cast<double>(total); }));
    }
    return add_selected(std::move(summary.rest), ranges);
  };
  const std::optional<SummaryNeed> need =
      SummaryNeed::Of(question.selection, scanner.needs_stacks, scanner.in_microseconds ? nullptr : scanner.table);
  // A part that is reduced as it is read may have lost the labels that select it.
  const bool reads_coarsely = question.selection.labels.empty() && !scanner.in_microseconds;
  for (auto [store, filter] : sources.stores) {
    filter.types = TypesOf(question.selection);
    filter.events = question.selection.events;
    filter.stacks = scanner.needs_stacks;
    if (!question.selection.labels.empty()) filter.select_threads = std::bind_front(&Selector::Apply, &*selector);
    const auto read_blocks = [&, &from = *store, &wanted = filter](std::span<const store::Block> blocks) {
      return from.Read(blocks, wanted, add, reads_coarsely ? scanner.sum : nullptr,
                       near_memory_limit_ ? std::launch::deferred : std::launch::async);
    };
    const Result<> read = scanner.part_of ? store->ReadInParts(filter, add, scanner.part_of)
                          : need && store == sources.archive.disk
                              ? sources.archive.summaries->Read(*store, filter, *need, read_blocks, add_summary)
                              : read_blocks(store->table().Blocks());
    MendIfDamaged(*store);
    PROFD_TRY(read);
  }
  // As one part, so that a stack from any slice can serve the unsampled time of the others.
  Profile recent;
  std::vector<TimeRange> ranges;
  for (const SharedProfile& slice : sources.slices) {
    if (scanner.part_of && !ranges.empty() &&
        scanner.part_of(slice->info.range.start) != scanner.part_of(ranges[0].start))
      PROFD_TRY(add(std::exchange(recent, {}), std::exchange(ranges, {})));
    selector->Gather(*slice, recent);
    ranges.push_back(slice->info.range);
  }
  if (!ranges.empty()) PROFD_TRY(add(std::move(recent), ranges));
  return GapsIn(range, std::move(covered));
}

Result<Profile> History::Query(const Question& question, bool with_stacks) {
  return InFinestUnit([&](bool in_microseconds) -> Result<Profile> {
    const bool is_long = with_stacks && Extent(question.range) > kBriefQuery;
    BoundedSum sum(ProfileMemory(is_long ? budget::Use::kLongAnswer : budget::Use::kProfile));
    const auto add = [&](Profile part) {
      if (!with_stacks) DropStacks(part);
      if (sum.reduction() == nullptr) {
        sum.profile().Merge(part);
      } else {
        AddReduced(part, *sum.reduction(), sum.profile());
      }
      part = {};  // fitting needs room for a copy of the sum
      SettleLongWaits(sum.profile());
      sum.Fit();
    };
    const auto gaps = Scan(question, {add, in_microseconds, with_stacks || SplitsThreads(question.selection), &sum});
    PROFD_TRY(gaps);
    AddGaps(*gaps, sum.profile().info);
    NoteLosses(archive_->View(), question.range, sum.profile().info);
    return std::move(sum.profile());
  });
}

Result<Top> History::QueryTop(const Question& question, const TopRequest& request) {
  bool needs_stacks = TopBuilder(question.selection, request).NeedsStacks();
  bool missed_stacks = false;
  Question asked = question;
  asked.cancelled = [&] { return missed_stacks || (question.cancelled && question.cancelled()); };
  const auto attempt = [&](bool in_microseconds) -> Result<Top> {
    TopBuilder builder(question.selection, request, MostRows(ProfileMemory()));
    Profile held;
    const auto add = [&](Profile part) {
      if (!needs_stacks && !question.selection.include_idle)
        missed_stacks = std::ranges::any_of(part.samples(), LacksVerdict);
      MergeUnnamedCode(part, request.merged_files);
      if (request.key == By("waker")) SettleAndHoldBack(part, builder.info().range.start, ProfileMemory(), held);
      builder.Add(part);
    };
    const auto gaps = Scan(asked, {.add = add,
                                   .in_microseconds = in_microseconds,
                                   .needs_stacks = needs_stacks,
                                   .table = &request,
                                   .add_table = std::bind_front(&TopBuilder::AddSaved, &builder)});
    PROFD_TRY(gaps);
    held.info.measure = builder.info().measure;
    builder.Add(held);
    AddGaps(*gaps, builder.info());
    NoteLosses(archive_->View(), question.range, builder.info());
    Result<Top> top = builder.Finish();
    return top ? std::move(top) : FailWith(EINVAL, "{}", top.error().message);
  };
  if (Result<Top> top = InFinestUnit(attempt); !missed_stacks) return top;
  needs_stacks = std::exchange(missed_stacks, false);
  return InFinestUnit(attempt);
}

Result<Timeline> History::PlainTimeline(const TimeRange& range, size_t points) {
  const auto ns = [](Duration time) { return static_cast<double>(time.count()); };
  Timeline timeline;
  for (const store::Activity& point : ToTimeline(Activities(range), points)) {
    const Usage usage{.cpu = ns(point.user + point.kernel + point.kthread),
                      .kernel = ns(point.kernel + point.kthread),
                      .kthread = ns(point.kthread),
                      .runnable = ns(point.runnable)};
    timeline.points.push_back({point.range, point.observed, usage});
  }
  return timeline;
}

Result<Timeline> History::QueryTimeline(const Question& question, const TimelineRequest& request) {
  const Result<Timeline> plain = PlainTimeline(question.range, request.points);
  PROFD_TRY(plain);
  std::vector<WallTime> starts;
  for (const TimelinePoint& point : plain->points) starts.push_back(point.range.start);
  Question asked = question;
  asked.selection = ForTimeline(question.selection);
  return InFinestUnit([&](bool in_microseconds) -> Result<Timeline> {
    TimelineBuilder builder(question.selection, request, starts, 2 * ProfileMemory());
    PROFD_TRY(Scan(asked, {.add = [&](const Profile& part) { builder.Add(part); },
                           .in_microseconds = in_microseconds,
                           .needs_stacks = builder.NeedsStacks(),
                           .part_of = [&](WallTime start) { return builder.PointOf(start); }}));
    Result<Timeline> timeline = builder.Finish();
    return timeline ? std::move(timeline) : FailWith(EINVAL, "{}", timeline.error().message);
  });
}

}  // namespace profd::history
