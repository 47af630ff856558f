#pragma once

#include <re2/re2.h>

#include <memory>
#include <string_view>

#include "profd/base/memo.h"
#include "profd/query/selection.h"

namespace profd {

struct StackPatterns {
  std::unique_ptr<RE2> focus;
  std::unique_ptr<RE2> ignore;
};

// The process of a sample, or the outermost frame of one from a folded file, where the two cannot be told apart.
StringId ProcessOf(const Dictionary& names, const SampleKey& key);
// The owner of a sample, or the module of its leaf where another tool's file names none.
StringId OwnerOf(const Dictionary& names, const SampleKey& key);

// Tests the samples of one profile against a selection.
class Matcher {
 public:
  Matcher(const Selection& selection, const StackPatterns& patterns, const Dictionary& names)
      : selection_(selection), patterns_(patterns), names_(names) {}

  // `task` may be one that is not in the dictionary, but its strings are.
  bool MatchesTask(const Task& task) const;
  bool MatchesTask(TaskId task);
  // Everything but the task and the type.
  bool MatchesDetail(const SampleKey& key);

 private:
  bool MatchesStack(StackId stack);
  bool AnyFrameMatches(StackId stack, const RE2& pattern, Memo<StringId, bool>& matches) const;

  const Selection& selection_;
  const StackPatterns& patterns_;
  const Dictionary& names_;
  Memo<TaskId, bool> tasks_;
  Memo<StackId, bool> stacks_;
  Memo<StringId, bool> focused_;
  Memo<StringId, bool> ignored_;
};

}  // namespace profd
