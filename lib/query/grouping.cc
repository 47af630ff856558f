#include "profd/query/grouping.h"

#include "lib/query/matching.h"
#include "profd/query/full_name.h"
#include "profd/query/selection.h"
#include "profd/query/stack_edits.h"

namespace profd {
namespace {

template <typename Owner, size_t N>
constexpr auto LabelsByKey(const std::array<Label<Owner>, N>& labels) {
  std::array<const Label<Owner>*, kEnumNames<GroupKey>.size()> by_key{};
  for (const Label<Owner>& label : labels) {
    if (!label.group.empty()) by_key[Index(*EnumNamed<GroupKey>(label.group))] = &label;
  }
  return by_key;
}

std::string ValueOrNone(const Label<SampleKey>& label, const SampleKey& key, const Dictionary& names) {
  return label.IsSet(key) ? ValueOf(label, key, names) : std::string(kNoName);
}

std::string WithPid(const Dictionary& names, const Task& task) {
  return task.pid == 0 ? std::string(CommandOf(names, task)) : fmt::format("{} {}", task.pid, CommandOf(names, task));
}

// The script function that had the global lock, as its holder is always of the waiter's own process.
StringId HolderOf(const Dictionary& names, const SampleKey& key) {
  if (key.reason != WaitReason::kGil) return StringId::kEmpty;
  for (const FrameId frame : names[key.waker_stack]) {
    if (names[frame].kind == FrameKind::kScript) return names[frame].function;
  }
  return StringId::kEmpty;
}

std::string WakerName(const Dictionary& names, const SampleKey& key) {
  const StringId holder = HolderOf(names, key);
  const std::string process = WithPid(names, names[key.waker]);
  return holder == StringId::kEmpty ? process : fmt::format("{}, in {}", process, names[holder]);
}

}  // namespace

const Label<Task>* TaskLabelOf(GroupKey key) {
  static constexpr auto kByKey = LabelsByKey(kTaskLabels);
  return kByKey[Index(key)];
}

const Label<SampleKey>* SampleLabelOf(GroupKey key) {
  static constexpr auto kByKey = LabelsByKey(kSampleLabels);
  return kByKey[Index(key)];
}

bool GroupsByIds(GroupKey key) {
  const auto is_id = [](const LabelTraits* label) { return label != nullptr && !label->survives_roll_up; };
  return is_id(TaskLabelOf(key)) || is_id(SampleLabelOf(key));
}

std::string_view CommandOf(const Dictionary& names, const Task& task) {
  const StringId command = task.command == StringId::kEmpty ? task.process : task.command;
  return command == StringId::kEmpty ? kNoName : names[command];
}

std::string GroupName(const Dictionary& names, const SampleKey& key, GroupKey by) {
  const Task task = TaskOf(names, key);
  if (by == By("thread") && task.thread != StringId::kEmpty) return names.ThreadLabel(key.task);
  if (by == By("pid")) return WithPid(names, task);
  if (by == By("command")) return std::string(CommandOf(names, task));
  if (by == By("waker")) return WakerName(names, key);
  if (by == By("reason") && key.reason == WaitReason::kNone) return std::string(kRunningReason);
  if (const auto* label = TaskLabelOf(by)) {
    const Label<Task>& shown = ShownLabel(*label, task);
    return shown.IsSet(task) ? Spell(names, FullNameOf(shown, task)) : std::string(kNoName);
  }
  if (const auto* label = SampleLabelOf(by)) return ValueOrNone(*label, WithOwner(names, key), names);
  return "[no stack]";
}

uint64_t GroupIdentity(const Dictionary& names, const SampleKey& key, GroupKey by) {
  if (const auto* label = SampleLabelOf(by)) return static_cast<uint32_t>(label->get(WithOwner(names, key)));
  if (by == By("waker")) return Index(HolderOf(names, key)) << 32U | Index(key.waker);
  return key.task == TaskId::kNone ? Index(TaskOf(names, key).process) << 32U : Index(key.task);
}

}  // namespace profd
