#include "lib/query/shortfall.h"

#include <map>

#include "lib/query/lending.h"
#include "profd/profile/thinning.h"

namespace profd {
namespace {

constexpr int64_t kRoundingError = 1000;
constexpr auto kByWidth = std::to_array<std::string_view>({"tid", "thread", "pid"});

struct Shortfall {
  std::optional<Task> task;  // what its threads have in common
  std::array<int64_t, kSampleTypes.size()> missing{};
};

}  // namespace

void AddShortfall(const Selection& selection, Profile& selected) {
  // Groups are as wide as the selection allows, so that time which is under a selected sibling is not counted again.
  const auto* const narrowest =
      std::ranges::find_first_of(kByWidth, selection.labels, {}, {}, [](const auto& label) { return label.first; });
  if (narrowest == kByWidth.end() || SplitsThreads(selection)) return;
  const Label<Task>& label = *std::ranges::find(kTaskLabels, *narrowest, &LabelTraits::option);
  Dictionary& names = selected.names;
  std::map<int32_t, Shortfall> groups;
  for (const auto& [id, totals] : selected.threads()) {
    const Task task = names[id];
    Shortfall& group = groups[label.get(task)];
    group.missing[Index(SampleType::kCpu)] += selected.info.measure == Measure{} ? totals.cpu.count() : 0;
    group.missing[Index(SampleType::kRunnable)] += totals.runnable.count();
    group.missing[Index(SampleType::kBlocked)] += totals.blocked.count();
    if (!group.task || group.task->tid == task.tid) group.task = task;
    KeepCommonLabels(*group.task, task);
  }
  for (const auto& [key, amount] : selected.samples())
    groups[label.get(names[key.task])].missing[Index(key.type)] -= amount.value;
  for (const auto& [value, group] : groups) {
    for (const SampleType type : {SampleType::kCpu, SampleType::kRunnable, SampleType::kBlocked}) {
      if (!Includes(selection.type, type) || group.missing[Index(type)] < kRoundingError) continue;
      selected.EditSamples().push_back(
          {AsUnsampled(names, names.Intern(*group.task), type), {.value = group.missing[Index(type)]}});
    }
  }
}

}  // namespace profd
