#include "profd/api/profile_query.h"

#include <algorithm>
#include <array>

#include "profd/base/calendar.h"
#include "profd/base/text.h"
#include "profd/base/units.h"
#include "profd/profile/choice.h"
#include "profd/query/gauges.h"
#include "profd/query/selection.h"

namespace profd {
namespace {

std::vector<SelectorInfo> ListSelectors() {
  std::vector<SelectorInfo> selectors = {
      {"type", "TYPE", "cpu (default), runnable, blocked, offcpu (the last two), wall (all three) or memory"}};
  const auto add = [&](const LabelTraits& label) {
    if (!label.option.empty()) selectors.push_back({label.option, label.placeholder, label.help});
  };
  std::ranges::for_each(kTaskLabels, add);
  std::ranges::for_each(kSampleLabels, add);
  selectors.insert(selectors.end(), {{"kthreads", "", "Only kernel threads"},
                                     {"no-kthreads", "", "No kernel threads or interrupts"},
                                     {"focus", "RE", "Only stacks with a function that matches"},
                                     {"ignore", "RE", "No stacks with a function that matches"},
                                     {"charge", "WHOM", "File kernel work under its task (default) or its cause"},
                                     {"idle", "", "Show the waits of threads that have nothing to do like any other"},
                                     {"native", "", "Keep a runtime's own frames between script frames"}});
  return selectors;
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

Result<> SetParameter(ProfileQuery& query, std::string_view name, std::string_view value) {
  if (name == "final") return Assign(query.final, ParseSwitch(value));
  if (name == "stacks") return Assign(query.with_stacks, ParseSwitch(value));
  if (name == "samples") return Assign(query.selection.with_samples, ParseSwitch(value));
  if (name == "memory") return Assign(query.selection.with_memory, ParseSwitch(value));
  if (name != "event") return SetSelector(query.selection, name, value);
  const Result<EventKind> kind = ParseChoice<EventKind>(value);
  PROFD_TRY(kind);
  query.selection.events.Add(*kind);
  return {};
}

}  // namespace

std::span<const SelectorInfo> Selectors() {
  static const std::vector<SelectorInfo> selectors = ListSelectors();
  return selectors;
}

Result<> SetSelector(Selection& selection, std::string_view name, std::string_view value) {
  if (name == "type") return Assign(selection.type, ParseChoice<TypeChoice>(value));
  if (name == "charge") return Assign(selection.charge, ParseChoice<Charge>(value));
  if (name == "idle") return Assign(selection.include_idle, ParseSwitch(value));
  if (name == "kthreads") return SetKernelThreads(selection, KernelThreads::kOnly, value);
  if (name == "no-kthreads") return SetKernelThreads(selection, KernelThreads::kExclude, value);
  if (name == "native") return Assign(selection.native, ParseSwitch(value));
  if (name == "focus") return AddPattern(selection.focus, value);
  if (name == "ignore") return AddPattern(selection.ignore, value);
  return AddLabelValue(selection, name, value);
}

Parameters ToParameters(const ProfileQuery& query) {
  const Selection& selection = query.selection;
  Parameters out = {{"since", query.since == WallTime{} ? "start" : FormatRfc3339(query.since)}};
  if (query.until) out.emplace_back("until", FormatRfc3339(*query.until));
  if (query.final) out.emplace_back("final", "1");
  out.emplace_back("type", NameOf(selection.type));
  for (const auto& [option, values] : selection.labels) {
    for (const std::string& value : values) out.emplace_back(option, value);
  }
  if (selection.kernel_threads == KernelThreads::kOnly) out.emplace_back("kthreads", "1");
  if (selection.kernel_threads == KernelThreads::kExclude) out.emplace_back("no-kthreads", "1");
  if (!selection.focus.empty()) out.emplace_back("focus", selection.focus);
  if (!selection.ignore.empty()) out.emplace_back("ignore", selection.ignore);
  if (selection.charge != Charge::kTask) out.emplace_back("charge", NameOf(selection.charge));
  if (selection.include_idle) out.emplace_back("idle", "1");
  if (selection.native) out.emplace_back("native", "1");
  if (!query.with_stacks) out.emplace_back("stacks", "0");
  if (!selection.with_samples) out.emplace_back("samples", "0");
  if (selection.with_memory) out.emplace_back("memory", "1");
  for (size_t kind = 0; kind < kEnumNames<EventKind>.size(); ++kind) {
    if (selection.events.Has(static_cast<EventKind>(kind))) out.emplace_back("event", kEnumNames<EventKind>[kind]);
  }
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
    const Result<> set = SetParameter(query, name, value);
    if (!set) return Fail("{}: {}", name, set.error().message);
  }
  PROFD_TRY(SetRange(query, since, until, now, default_length));
  return query;
}

Result<ProfileQuery> ApartFrom(ProfileQuery baseline, const ProfileQuery& other, ProfileInfo& covered) {
  constexpr Duration kSlack = std::chrono::milliseconds(100);  // "10m" is read once for each side
  if (IsGauge(baseline.selection.type)) return baseline;
  const WallTime until = baseline.until.value_or(WallTime::max());
  const bool is_earlier = until - kSlack <= other.since;
  if (!is_earlier && other.until.value_or(WallTime::max()) - kSlack > baseline.since) {
    covered.notes.emplace("The two ranges overlap, which hides changes: choose ranges that do not.");
    return baseline;
  }
  if (covered.range.end <= baseline.since || until <= covered.range.start) return baseline;
  if (is_earlier) baseline.until = covered.range.start;
  if (!is_earlier) baseline.since = covered.range.end;
  if (baseline.since < baseline.until.value_or(WallTime::max())) return baseline;
  return Fail(
      "history is kept in windows, and those of the other range ({}) hold all of the baseline: choose one "
      "outside them",
      FormatTimeRange(covered.range));
}

Parameters ToParameters(const TopQuery& query) {
  Parameters out = ToParameters(query.profile);
  const TopRequest& top = query.top;
  out.insert(out.end(), {{"by", std::string(NameOf(top.key))},
                         {"sort", std::string(NameOf(top.order))},
                         {"rows", std::to_string(top.limit)}});
  if (!top.function.empty()) out.emplace_back("callers", top.function);
  for (const std::string& file : top.merged_files) out.emplace_back("merge-unnamed", file);
  return out;
}

Result<TopQuery> ParseTopQuery(const Parameters& parameters, WallTime now) {
  TopQuery query;
  TopRequest& top = query.top;
  Parameters rest;
  for (const auto& [name, value] : parameters) {
    if (name == "by") {
      PROFD_TRY(Assign(top.key, ParseChoice<GroupKey>(value)));
    } else if (name == "sort") {
      PROFD_TRY(Assign(top.order, ParseChoice<RowOrder>(value)));
    } else if (name == "rows") {
      const std::optional<size_t> limit = ParseDecimal<size_t>(value);
      if (!limit) return Fail("rows: '{}' is not a number", value);
      top.limit = *limit;
    } else if (name == "callers") {
      top.function = value;
    } else if (name == "merge-unnamed") {
      top.merged_files.push_back(value);
    } else {
      rest.emplace_back(name, value);
    }
  }
  PROFD_TRY(Assign(query.profile, ParseProfileQuery(rest, now)));
  return query;
}

}  // namespace profd
