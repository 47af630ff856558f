#pragma once

#include <re2/re2.h>

#include <memory>
#include <string_view>

#include "profd/base/memo.h"
#include "profd/query/selection.h"

namespace profd {

inline constexpr size_t kLongestTaskName = 15;  // the kernel cuts the rest

// The values of one label that a selection wants.
template <typename Owner>
struct LabelFilter {
  const Label<Owner>* label;
  std::vector<std::string> texts;
  std::vector<std::pair<int32_t, int32_t>> ranges;  // of numbers or choices, first and last
};

// A selection's labels and patterns, parsed.
struct Filters {
  static Result<Filters> Of(const Selection& selection);

  std::vector<LabelFilter<Task>> task;
  std::vector<LabelFilter<SampleKey>> sample;
  KernelThreads kernel_threads;
  std::unique_ptr<RE2> focus;
  std::unique_ptr<RE2> ignore;
};

// Another tool's file has no owner, and a folded one no task: there the leaf's module and the outermost frame stand in.
SampleKey WithOwner(const Dictionary& names, SampleKey key);
Task TaskOf(const Dictionary& names, const SampleKey& key);

// Tests the samples of one profile against a selection.
class Matcher {
 public:
  Matcher(const Filters& filters, const Dictionary& names) : filters_(filters), names_(names) {}

  bool MatchesTask(TaskId task);
  bool MatchesTask(const SampleKey& key);
  // For what some tasks have in common: whether one of them could match.
  bool MayMatch(TaskId common) const;
  // Everything but the task and the type.
  bool MatchesDetail(const SampleKey& key);

 private:
  bool Matches(const LabelFilter<Task>& filter, const Task& task) const;
  bool Matches(const Task& task) const;
  bool MatchesStack(StackId stack);
  bool AnyFrameMatches(StackId stack, const RE2& pattern, Memo<StringId, bool>& matches) const;

  const Filters& filters_;
  const Dictionary& names_;
  Memo<TaskId, bool> tasks_;
  Memo<StackId, bool> stacks_;
  Memo<StringId, bool> focused_;
  Memo<StringId, bool> ignored_;
};

}  // namespace profd
