#include "lib/query/matching.h"

#include <algorithm>

#include "lib/query/image_name.h"
#include "profd/base/text.h"
#include "profd/base/units.h"
#include "profd/query/full_name.h"

namespace profd {
namespace {

// The daemon has a name's own bytes, and a recording has them cleaned.
bool IsSameName(std::string_view wanted, std::string_view name) {
  return wanted == name || ValidUtf8(wanted) == ValidUtf8(name);
}

// Whether `wanted` is the whole of "a/b/c", or what follows one of its slashes.
bool IsEndOfPath(std::string_view wanted, std::string_view path) {
  return path.ends_with(wanted) && (path.size() == wanted.size() || path[path.size() - wanted.size() - 1] == '/');
}

bool IsMatch(Match match, std::string_view wanted, std::string_view name) {
  if (name.empty()) return wanted == kNoName;
  const bool leads = name.starts_with(wanted);
  const std::string_view rest = leads ? name.substr(wanted.size()) : name;
  switch (match) {
    case Match::kTaskName:
      return IsSameName(wanted, name) || IsSameName(wanted.substr(0, kLongestTaskName), name);
    case Match::kSubtree:
      return wanted == "/" || (leads && (rest.empty() || rest.front() == '/'));
    case Match::kUnit:
      return leads && (rest.empty() || rest == ".service");
    case Match::kPrefix:
      return leads;
    case Match::kImage:
      return IsEndOfPath(wanted, name) || IsEndOfPath(wanted, name.substr(0, name.find('@'))) ||
             IsEndOfPath(wanted, RepositoryOf(name));
    case Match::kModule:
      if (wanted != name && wanted.ends_with(".ko")) wanted.remove_suffix(3);
      return std::ranges::equal(wanted, name, [](char a, char b) { return a == b || (a == '-' && b == '_'); });
    default:
      return IsSameName(wanted, name);
  }
}

template <typename Owner>
bool Allows(const LabelFilter<Owner>& filter, const Owner& owner, const Dictionary& names) {
  const Label<Owner>& label = *filter.label;
  const int32_t value = label.get(owner);
  return std::ranges::any_of(filter.ranges,
                             [&](const auto& range) { return range.first <= value && value <= range.second; }) ||
         std::ranges::any_of(filter.texts, [&](std::string_view wanted) {
           return IsMatch(label.match, wanted, names[label.Text(owner)]);
         });
}

// By its name, with as much of its pod and namespace as is given, or by the start of its id.
bool NamesContainerOrPod(std::string_view wanted, const Label<Task>& label, const Task& task, const Dictionary& names) {
  constexpr size_t kShortestId = 4;  // or else "db" would also select one container in 256
  const Label<Task>& shown = ShownLabel(label, task);
  if (IsEndOfPath(wanted, Spell(names, FullNameOf(shown, task)))) return true;
  return shown.Text(task) != label.Text(task) && wanted.size() >= kShortestId &&
         names[label.Text(task)].starts_with(wanted);
}

template <typename Owner>
Result<> AddNumbers(std::string_view text, LabelFilter<Owner>& filter) {
  const bool takes_ranges = filter.label->match == Match::kRanges;
  // pidof and pgrep give spaces and line ends.
  std::string separated(text);
  std::ranges::replace_if(separated, [](char c) { return c == ' ' || c == '\n'; }, ',');
  const std::vector<std::string_view> items = Split(separated, ',');
  if (items.empty()) return Fail("expected a number");
  for (const std::string_view item : items) {
    const size_t dash = takes_ranges ? item.find('-') : std::string_view::npos;
    const auto first = ParseDecimal<int32_t>(item.substr(0, dash));
    const auto last = dash == std::string_view::npos ? first : ParseDecimal<int32_t>(item.substr(dash + 1));
    if (!first || !last || *first < 0 || *last < *first) {
      return Fail("'{}' is not a number{}", item,
                  takes_ranges ? " or a range such as 4-7" : ": --comm selects by name");
    }
    filter.ranges.emplace_back(*first, *last);
  }
  return {};
}

template <typename Owner>
Result<> AddValue(std::string_view text, LabelFilter<Owner>& filter) {
  const Label<Owner>& label = *filter.label;
  if (label.type == LabelType::kText) {
    if (text.empty()) return Fail("the name is empty: {} selects what has none", kNoName);
    filter.texts.push_back(label.match == Match::kSubtree && text != kNoName ? CgroupPath(text) : std::string(text));
  } else if (text == kNoName || (label.type == LabelType::kChoice && text == kRunningReason)) {
    filter.ranges.emplace_back(label.unset, label.unset);
  } else if (label.type == LabelType::kChoice) {
    const Result<size_t> choice = FindChoice(label.choices, text);
    PROFD_TRY(choice);
    filter.ranges.emplace_back(*choice, *choice);
  } else {
    return AddNumbers(text, filter);
  }
  return {};
}

template <typename Owner, size_t N>
Result<> AddFilters(const Selection& selection, const std::array<Label<Owner>, N>& labels,
                    std::vector<LabelFilter<Owner>>& filters) {
  for (const Label<Owner>& label : labels) {
    const auto wanted = selection.labels.find(label.option);
    if (label.option.empty() || wanted == selection.labels.end()) continue;
    filters.push_back({&label});
    for (const std::string& text : wanted->second) PROFD_TRY(AddValue(text, filters.back()));
  }
  return {};
}

Result<> CompilePattern(std::string_view option, const std::string& pattern, std::unique_ptr<RE2>& compiled) {
  if (pattern.empty()) return {};
  compiled = std::make_unique<RE2>(pattern, RE2::Quiet);
  if (compiled->ok()) return {};
  return Fail("--{} is not a valid regular expression ({}): put \\ before a character that is meant literally", option,
              compiled->error());
}

}  // namespace

Result<Filters> Filters::Of(const Selection& selection) {
  Filters filters{.kernel_threads = selection.kernel_threads};
  PROFD_TRY(AddFilters(selection, kTaskLabels, filters.task));
  PROFD_TRY(AddFilters(selection, kSampleLabels, filters.sample));
  if (filters.task.size() + filters.sample.size() != selection.labels.size()) return Fail("there is no such selector");
  PROFD_TRY(CompilePattern("focus", selection.focus, filters.focus));
  PROFD_TRY(CompilePattern("ignore", selection.ignore, filters.ignore));
  return filters;
}

SampleKey WithOwner(const Dictionary& names, SampleKey key) {
  if (key.owner == StringId::kEmpty && key.stack != StackId::kEmpty) key.owner = names[names[key.stack].front()].module;
  return key;
}

Task TaskOf(const Dictionary& names, const SampleKey& key) {
  if (key.task != TaskId::kNone || key.stack == StackId::kEmpty) return names[key.task];
  const Frame outermost = names[names[key.stack].back()];
  const bool is_bare = outermost.module == StringId::kEmpty && outermost.file == StringId::kEmpty;
  return {.process = is_bare ? outermost.function : StringId::kEmpty};
}

bool Matcher::Matches(const LabelFilter<Task>& filter, const Task& task) const {
  const Label<Task>& label = *filter.label;
  if (&ShownLabel(label, task) != &label || (label.name == "workload" && label.IsSet(task))) {
    return std::ranges::any_of(
        filter.texts, [&](std::string_view wanted) { return NamesContainerOrPod(wanted, label, task, names_); });
  }
  if (Allows(filter, task, names_)) return true;
  // A name may also be given as a table shows it.
  if (filter.label->name == "command")
    return Allows(filter, Task{.command = task.process}, names_) && task.command == StringId::kEmpty;
  if (filter.label->name != "thread" || task.start_function == StringId::kEmpty) return false;
  const std::string shown = fmt::format("{} ({})", names_[task.thread], names_[task.start_function]);
  return std::ranges::any_of(filter.texts, [&](std::string_view wanted) { return IsSameName(wanted, shown); });
}

bool Matcher::Matches(const Task& task) const {
  if (filters_.kernel_threads == KernelThreads::kOnly && task.kind != TaskKind::kKernelThread) return false;
  if (filters_.kernel_threads == KernelThreads::kExclude && task.kind != TaskKind::kUser) return false;
  return std::ranges::all_of(filters_.task, [&](const LabelFilter<Task>& filter) { return Matches(filter, task); });
}

bool Matcher::MatchesTask(TaskId task) {
  return tasks_.Get(task, [&] { return Matches(names_[task]); });
}

bool Matcher::MatchesTask(const SampleKey& key) {
  return key.task == TaskId::kNone ? Matches(TaskOf(names_, key)) : MatchesTask(key.task);
}

bool Matcher::MayMatch(TaskId common) const {
  const Task task = names_[common];
  return std::ranges::all_of(filters_.task, [&](const LabelFilter<Task>& filter) {
    return !filter.label->IsSet(task) || Matches(filter, task);
  });
}

bool Matcher::MatchesDetail(const SampleKey& key) {
  return std::ranges::all_of(filters_.sample,
                             [&](const auto& filter) { return Allows(filter, WithOwner(names_, key), names_); }) &&
         MatchesStack(key.stack);
}

bool Matcher::MatchesStack(StackId stack) {
  if (!filters_.focus && !filters_.ignore) return true;
  return stacks_.Get(stack, [&] {
    return (!filters_.focus || AnyFrameMatches(stack, *filters_.focus, focused_)) &&
           (!filters_.ignore || !AnyFrameMatches(stack, *filters_.ignore, ignored_));
  });
}

bool Matcher::AnyFrameMatches(StackId stack, const RE2& pattern, Memo<StringId, bool>& matches) const {
  return std::ranges::any_of(names_[stack], [&](FrameId frame) {
    const StringId function = names_[frame].function;
    return matches.Get(function, [&] { return RE2::PartialMatch(ValidUtf8(names_[function]), pattern); });
  });
}

}  // namespace profd
