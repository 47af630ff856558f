#include "profd/query/breakdown.h"

#include <algorithm>

#include "lib/query/matching.h"
#include "profd/query/selection.h"

namespace profd {
namespace {

Group GroupByLabel(const Dictionary& names, const SampleKey& key, GroupKey by) {
  Group group{.name = GroupName(names, key, by)};
  if (const auto* label = TaskLabelOf(by)) group.option = label->option;
  if (const auto* label = SampleLabelOf(by)) group.option = label->option;
  group.value = by == By("pid") ? std::to_string(TaskOf(names, key).pid) : group.name;
  return group;
}

}  // namespace

Result<Breakdown> ParseBreakdown(std::string_view text) {
  if (text == kByService) return Breakdown{};
  const Result<GroupKey> key = ParseChoice<GroupKey>(text);
  PROFD_TRY(key);
  if (*key == GroupKey::kFunction) return Fail("expected service or a label: for one function, use focus");
  return Breakdown{*key};
}

Group GroupOf(const Dictionary& names, const SampleKey& key, const Breakdown& by) {
  if (by.key) return GroupByLabel(names, key, *by.key);
  const Task task = TaskOf(names, key);
  if (task.kind == TaskKind::kKernelThread) return {"[kernel threads]", "kthreads", "1"};
  const auto names_service = [&](GroupKey label) {
    return label == By("unit") ? names[task.unit].ends_with(".service") : TaskLabelOf(label)->IsSet(task);
  };
  return GroupByLabel(names, key, *std::ranges::find_if(kServiceKeys.begin(), kServiceKeys.end() - 1, names_service));
}

uint64_t GroupIdentity(const Dictionary& names, const SampleKey& key, const Breakdown& by) {
  return GroupIdentity(names, key, by.key.value_or(By("command")));
}

}  // namespace profd
