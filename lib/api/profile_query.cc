#include "profd/api/profile_query.h"

#include <algorithm>
#include <array>

#include "profd/base/calendar.h"
#include "profd/base/text.h"
#include "profd/base/units.h"
#include "profd/profile/choice.h"
#include "profd/query/selection.h"

namespace profd {
namespace {

constexpr auto kSelectors = std::to_array<SelectorInfo>({
    {"type", "TYPE", "cpu (default), runnable, blocked, offcpu (the last two) or wall (all three)"},
    {"pid", "PID", "Only these processes; repeat any selector for several"},
    {"tid", "TID", "Only these threads"},
    {"comm", "NAME", "Only processes of this name"},
    {"thread", "NAME", "Only threads of this name"},
    {"cgroup", "PATH", "Only this cgroup and those below it"},
    {"unit", "NAME", "Only this systemd unit"},
    {"container", "ID", "Only the container whose id starts so"},
    {"pod", "UID", "Only the Kubernetes pod whose uid starts so"},
    {"module", "NAME", "Only what this kernel module, program or library owns"},
    {"workqueue", "NAME", "Only work on this kernel workqueue"},
    {"cpu", "LIST", "Only these CPUs, such as 0,4-7"},
    {"reason", "REASON", "Only waits for this, such as lock, disk or network"},
    {"kthreads", "", "Only kernel threads"},
    {"no-kthreads", "", "No kernel threads or interrupts"},
    {"focus", "RE", "Only stacks with a function that matches"},
    {"ignore", "RE", "No stacks with a function that matches"},
    {"charge", "WHOM", "File kernel work under its task (default) or its cause"},
    {"idle", "", "Show the waits of threads that have nothing to do like any other"},
});

template <typename T>
struct ListSelector {
  std::string_view name;
  std::vector<T> Selection::*list;
};

constexpr auto kNumberSelectors = std::to_array<ListSelector<int32_t>>(
    {{"pid", &Selection::pids}, {"tid", &Selection::tids}, {"cpu", &Selection::cpus}});
constexpr auto kNameSelectors = std::to_array<ListSelector<std::string>>({{"comm", &Selection::processes},
                                                                          {"thread", &Selection::threads},
                                                                          {"cgroup", &Selection::cgroups},
                                                                          {"unit", &Selection::units},
                                                                          {"container", &Selection::containers},
                                                                          {"pod", &Selection::pods},
                                                                          {"module", &Selection::modules},
                                                                          {"workqueue", &Selection::workqueues}});

constexpr size_t kMostNumbers = 8192;

Result<> AddSelectorNumbers(std::vector<int32_t>& list, std::string_view text, bool are_cpus) {
  if (are_cpus && text == kNoName) {
    list.push_back(kNoCpu);
    return {};
  }
  // pidof and pgrep give spaces and line ends.
  std::string separated(text);
  std::ranges::replace_if(
      separated, [](char c) { return c == ' ' || c == '\n'; }, ',');
  const std::vector<std::string_view> items = Split(separated, ',');
  if (items.empty()) return Fail("expected a number");
  for (const std::string_view item : items) {
    const size_t dash = are_cpus ? item.find('-') : std::string_view::npos;
    const auto first = ParseDecimal<int32_t>(item.substr(0, dash));
    const auto last = dash == std::string_view::npos ? first : ParseDecimal<int32_t>(item.substr(dash + 1));
    if (!first || !last || *first < 0 || *last < *first) {
      return Fail("'{}' is not a number{}", item, are_cpus ? " or a range such as 4-7" : ": --comm selects by name");
    }
    if (list.size() + (*last - *first) >= kMostNumbers) return Fail("more than {} numbers", kMostNumbers);
    for (int64_t number = *first; number <= *last; ++number) list.push_back(static_cast<int32_t>(number));
  }
  return {};
}

// A run of CPUs is one item, so that the request stays small on a large machine.
std::vector<std::string> NumberItems(const std::vector<int32_t>& list, bool are_cpus) {
  std::vector<std::string> items;
  for (size_t first = 0, last = 0; first < list.size(); first = ++last) {
    while (are_cpus && list[first] != kNoCpu && last + 1 < list.size() && list[last + 1] - 1 == list[last]) ++last;
    items.push_back(list[first] == kNoCpu ? std::string(kNoName) : std::to_string(list[first]));
    if (last > first) items.back() += fmt::format("-{}", list[last]);
  }
  return items;
}

Result<bool> ParseSwitch(std::string_view text) {
  if (text.empty() || text == "1" || text == "true") return true;
  if (text == "0" || text == "false") return false;
  return Fail("'{}' is neither 1 nor 0", text);
}

Result<> SetKernelThreads(Selection& selection, KernelThreads wanted, std::string_view text) {
  const auto on = ParseSwitch(text);
  PROFD_TRY(on);
  if (!*on) return {};
  if (selection.kernel_threads != KernelThreads::kInclude && selection.kernel_threads != wanted) {
    return Fail("--kthreads and --no-kthreads exclude each other: give one");
  }
  selection.kernel_threads = wanted;
  return {};
}

Result<> AddReason(Selection& selection, std::string_view text) {
  const auto reason = text == kRunningReason ? WaitReason::kNone : ParseChoice<WaitReason>(text);
  PROFD_TRY(reason);
  selection.reasons.push_back(*reason);
  return {};
}

// A pattern that is given again is an alternative.
Result<> AddPattern(std::string& pattern, std::string_view text) {
  pattern = pattern.empty() ? std::string(text) : fmt::format("(?:{})|(?:{})", pattern, text);
  return {};
}

bool IsClockTime(std::string_view text) {
  return text.find(':') != std::string_view::npos && text.find('-') == std::string_view::npos;
}

Result<> SetRange(ProfileQuery& query, std::string_view since, std::string_view until, WallTime now,
                  Duration default_length) {
  WallTime end = now;
  if (!until.empty()) PROFD_TRY(Assign(end, ParseTime(until, now)));
  end = std::min(end, now);
  query.since = end - default_length;
  if (!since.empty()) PROFD_TRY(Assign(query.since, since == "start" ? WallTime{} : ParseTime(since, now)));
  // At 14:07, "14:05 to 14:10" is of today.
  if (!since.empty() && end <= query.since && IsClockTime(until) && end + std::chrono::hours(12) < query.since)
    end = now;
  query.since = std::max(query.since, WallTime{});
  if (end <= query.since) {
    return Fail("the range starts at {} and ends at {}: 'since' must be the earlier time", FormatLocalTime(query.since),
                FormatLocalTime(end));
  }
  if (end < now) query.until = end;
  return {};
}

}  // namespace

std::span<const SelectorInfo> Selectors() { return kSelectors; }

Result<> SetSelector(Selection& selection, std::string_view name, std::string_view value) {
  for (const auto& selector : kNumberSelectors) {
    if (selector.name == name) return AddSelectorNumbers(selection.*selector.list, value, name == "cpu");
  }
  for (const auto& selector : kNameSelectors) {
    if (selector.name != name) continue;
    if (value.empty()) return Fail("the name is empty: {} selects what has none", kNoName);
    (selection.*selector.list).emplace_back(value);
    return {};
  }
  if (name == "type") return Assign(selection.type, ParseChoice<TypeChoice>(value));
  if (name == "charge") return Assign(selection.charge, ParseChoice<Charge>(value));
  if (name == "idle") return Assign(selection.include_idle, ParseSwitch(value));
  if (name == "kthreads") return SetKernelThreads(selection, KernelThreads::kOnly, value);
  if (name == "no-kthreads") return SetKernelThreads(selection, KernelThreads::kExclude, value);
  if (name == "reason") return AddReason(selection, value);
  if (name == "focus") return AddPattern(selection.focus, value);
  if (name == "ignore") return AddPattern(selection.ignore, value);
  return Fail("there is no such selector");
}

Parameters ToParameters(const ProfileQuery& query) {
  const Selection& selection = query.selection;
  Parameters out = {{"since", query.since == WallTime{} ? "start" : FormatRfc3339(query.since)}};
  if (query.until) out.emplace_back("until", FormatRfc3339(*query.until));
  if (query.final) out.emplace_back("final", "1");
  out.emplace_back("type", NameOf(selection.type));
  for (const auto& [name, list] : kNumberSelectors) {
    for (std::string& item : NumberItems(selection.*list, name == "cpu")) out.emplace_back(name, std::move(item));
  }
  for (const auto& [name, list] : kNameSelectors) {
    for (const std::string& value : selection.*list) out.emplace_back(name, value);
  }
  for (const WaitReason reason : selection.reasons) {
    out.emplace_back("reason", reason == WaitReason::kNone ? kRunningReason : NameOf(reason));
  }
  if (selection.kernel_threads == KernelThreads::kOnly) out.emplace_back("kthreads", "1");
  if (selection.kernel_threads == KernelThreads::kExclude) out.emplace_back("no-kthreads", "1");
  if (!selection.focus.empty()) out.emplace_back("focus", selection.focus);
  if (!selection.ignore.empty()) out.emplace_back("ignore", selection.ignore);
  if (selection.charge != Charge::kTask) out.emplace_back("charge", NameOf(selection.charge));
  if (selection.include_idle) out.emplace_back("idle", "1");
  return out;
}

Result<ProfileQuery> ParseProfileQuery(const Parameters& parameters, WallTime now, Duration default_length) {
  ProfileQuery query;
  std::string_view since;
  std::string_view until;
  for (const auto& [name, value] : parameters) {
    if (name == "since" || name == "until") {
      (name == "since" ? since : until) = value;
      continue;
    }
    const auto set =
        name == "final" ? Assign(query.final, ParseSwitch(value)) : SetSelector(query.selection, name, value);
    if (!set) return Fail("{}: {}", name, set.error().message);
  }
  PROFD_TRY(SetRange(query, since, until, now, default_length));
  return query;
}

}  // namespace profd
