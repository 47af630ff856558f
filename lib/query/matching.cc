#include "lib/query/matching.h"

#include <algorithm>

#include "profd/base/text.h"

namespace profd {
namespace {

constexpr size_t kLongestTaskName = 15;  // the kernel cuts the rest

template <typename T>
bool Allows(const std::vector<T>& wanted, T value) {
  return wanted.empty() || std::ranges::find(wanted, value) != wanted.end();
}

template <typename Match>
bool AllowsName(const std::vector<std::string>& wanted, std::string_view name, Match match) {
  return wanted.empty() || std::ranges::any_of(wanted, [&](std::string_view one) {
           return name.empty() ? one == kNoName : match(one, name);
         });
}

// The daemon has a name's own bytes, and a recording has them cleaned.
bool IsSameName(std::string_view wanted, std::string_view name) { return ValidUtf8(wanted) == ValidUtf8(name); }

bool IsTaskName(std::string_view wanted, std::string_view name) {
  return IsSameName(wanted, name) || IsSameName(wanted.substr(0, kLongestTaskName), name);
}

bool IsUnit(std::string_view wanted, std::string_view unit) {
  return unit.starts_with(wanted) && (unit.size() == wanted.size() || unit.substr(wanted.size()) == ".service");
}

bool IsIdPrefix(std::string_view wanted, std::string_view id) { return id.starts_with(wanted); }

bool IsInSubtree(std::string_view root, std::string_view cgroup) {
  return root == "/" || (cgroup.starts_with(root) && (cgroup.size() == root.size() || cgroup[root.size()] == '/'));
}

// The kernel spells the "-" in a module's file name as "_".
bool IsModule(std::string_view wanted, std::string_view module) {
  if (wanted == module) return true;
  if (wanted.ends_with(".ko")) wanted.remove_suffix(3);
  return std::ranges::equal(wanted, module, [](char a, char b) { return a == b || (a == '-' && b == '_'); });
}

bool AllowsKind(KernelThreads wanted, TaskKind kind) {
  if (wanted == KernelThreads::kOnly) return kind == TaskKind::kKernelThread;
  return wanted == KernelThreads::kInclude || kind == TaskKind::kUser;
}

bool AllowsThread(const std::vector<std::string>& wanted, const Dictionary& names, const Task& task) {
  if (AllowsName(wanted, names[task.thread], IsTaskName)) return true;
  return task.start_function != StringId::kEmpty &&
         AllowsName(wanted, fmt::format("{} ({})", names[task.thread], names[task.start_function]), IsSameName);
}

}  // namespace

StringId ProcessOf(const Dictionary& names, const SampleKey& key) {
  if (key.task != TaskId::kNone || key.stack == StackId::kEmpty) return names[key.task].process;
  const Frame outermost = names[names[key.stack].back()];
  return outermost.module == StringId::kEmpty && outermost.file == StringId::kEmpty ? outermost.function
                                                                                    : StringId::kEmpty;
}

StringId OwnerOf(const Dictionary& names, const SampleKey& key) {
  if (key.owner != StringId::kEmpty || key.stack == StackId::kEmpty) return key.owner;
  return names[names[key.stack].front()].module;
}

bool Matcher::MatchesTask(const Task& task) const {
  return Allows(selection_.pids, task.pid) && Allows(selection_.tids, task.tid) &&
         AllowsKind(selection_.kernel_threads, task.kind) &&
         AllowsName(selection_.processes, names_[task.process], IsTaskName) &&
         AllowsThread(selection_.threads, names_, task) &&
         AllowsName(selection_.cgroups, names_[task.cgroup], IsInSubtree) &&
         AllowsName(selection_.units, names_[task.unit], IsUnit) &&
         AllowsName(selection_.containers, names_[task.container], IsIdPrefix) &&
         AllowsName(selection_.pods, names_[task.pod], IsIdPrefix);
}

bool Matcher::MatchesTask(TaskId task) {
  return tasks_.Get(task, [&] { return MatchesTask(names_[task]); });
}

bool Matcher::MatchesDetail(const SampleKey& key) {
  return Allows(selection_.cpus, key.cpu) && Allows(selection_.reasons, key.reason) &&
         (selection_.modules.empty() || AllowsName(selection_.modules, names_[OwnerOf(names_, key)], IsModule)) &&
         AllowsName(selection_.workqueues, names_[key.workqueue], IsSameName) && MatchesStack(key.stack);
}

bool Matcher::MatchesStack(StackId stack) {
  if (!patterns_.focus && !patterns_.ignore) return true;
  return stacks_.Get(stack, [&] {
    return (!patterns_.focus || AnyFrameMatches(stack, *patterns_.focus, focused_)) &&
           (!patterns_.ignore || !AnyFrameMatches(stack, *patterns_.ignore, ignored_));
  });
}

bool Matcher::AnyFrameMatches(StackId stack, const RE2& pattern, Memo<StringId, bool>& matches) const {
  return std::ranges::any_of(names_[stack], [&](FrameId frame) {
    const StringId function = names_[frame].function;
    return matches.Get(function, [&] { return RE2::PartialMatch(ValidUtf8(names_[function]), pattern); });
  });
}

}  // namespace profd
