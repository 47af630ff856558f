#include "profd/query/threads.h"

#include <algorithm>
#include <array>
#include <map>
#include <tuple>

#include "lib/query/waits.h"
#include "profd/query/grouping.h"

namespace profd {
namespace {

// Ids outlast an exec, and are used again. Rolled-up history has no ids, so there the names tell threads apart.
using ThreadIdentity = std::tuple<int32_t, int32_t, StringId, StringId, StringId>;

ThreadIdentity IdentityOf(const Task& task) {
  if (task.tid != 0) return {task.pid, task.tid, task.process, {}, {}};
  return {task.pid, 0, task.process, task.thread, task.start_function};
}

struct ThreadTally {
  TaskId latest{};
  ThreadTotals totals;
  std::array<int64_t, kEnumNames<WaitReason>.size()> waited_by_reason{};
  Duration idle{};
  bool has_sample = false;
};

WaitReason MainReason(const ThreadTally& tally) {
  if (tally.totals.blocked + tally.totals.runnable == Duration{}) return WaitReason::kNone;
  const auto& times = tally.waited_by_reason;
  const auto* longest = std::ranges::max_element(times);
  return *longest == 0 ? WaitReason::kUnknown : static_cast<WaitReason>(longest - times.begin());
}

Duration TimeOfType(const ThreadTotals& totals, TypeChoice type) {
  return (Includes(type, SampleType::kCpu) ? totals.cpu : Duration{}) +
         (Includes(type, SampleType::kRunnable) ? totals.runnable : Duration{}) +
         (Includes(type, SampleType::kBlocked) ? totals.blocked : Duration{});
}

ThreadSummary Summarise(const Dictionary& names, const ThreadTally& tally) {
  const Task task = names[tally.latest];
  return {.pid = task.pid,
          .tid = task.tid,
          .process = std::string(names[task.process]),
          .thread = std::string(names[task.thread]),
          .start_function = std::string(names[task.start_function]),
          .command = std::string(CommandOf(names, task)),
          .label = names.ThreadLabel(tally.latest),
          .kind = task.kind,
          .totals = tally.totals,
          .idle = std::min(tally.idle, tally.totals.blocked),
          .main_reason = MainReason(tally)};
}

}  // namespace

ThreadTotals TotalsOf(SampleType type, int64_t value) {
  const auto time = [&](SampleType wanted) { return Duration(type == wanted ? value : 0); };
  return {
      .cpu = time(SampleType::kCpu), .runnable = time(SampleType::kRunnable), .blocked = time(SampleType::kBlocked)};
}

std::optional<double> InstructionsPerCycle(const ThreadTotals& totals) {
  const auto instructions = totals.counters.find("instructions");
  const auto cycles = totals.counters.find("cycles");
  if (instructions == totals.counters.end() || cycles == totals.counters.end() || cycles->second == 0) {
    return std::nullopt;
  }
  return static_cast<double>(instructions->second) / static_cast<double>(cycles->second);
}

Selection ForThreads(Selection selection) {
  selection.type = TypeChoice::kWall;
  selection.include_idle = true;
  selection.charge = Charge::kTask;
  return selection;
}

std::vector<ThreadSummary> SummariseThreads(const Profile& profile, const Selection& selection) {
  std::map<ThreadIdentity, ThreadTally> tallies;
  for (const ThreadRow& row : profile.threads()) {
    ThreadTally& tally = tallies[IdentityOf(profile.names[row.task])];
    tally.latest = row.task;
    tally.totals += row.totals;
  }
  WaitJudge judge(profile.names);
  for (const auto& [key, amount] : profile.samples()) {
    const auto found = tallies.find(IdentityOf(profile.names[key.task]));
    if (found == tallies.end()) continue;
    found->second.has_sample = true;
    if (!selection.include_idle && judge.IsIdle(key)) found->second.idle += Duration(amount.value);
    if (IsWait(key.type)) found->second.waited_by_reason[Index(key.reason)] += amount.value;
  }

  std::vector<ThreadSummary> threads;
  for (const auto& [identity, tally] : tallies) {
    if (tally.has_sample || !SplitsThreads(selection)) threads.push_back(Summarise(profile.names, tally));
  }
  std::ranges::stable_sort(threads, std::greater(),
                           [&](const ThreadSummary& thread) { return TimeOfType(thread.totals, selection.type); });
  return threads;
}

}  // namespace profd
