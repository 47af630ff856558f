#include "cli/common/explain.h"

#include <fmt/ranges.h>

#include <ranges>

#include "profd/base/calendar.h"
#include "profd/base/log.h"
#include "profd/base/near_names.h"
#include "profd/query/gauges.h"
#include "profd/query/notes.h"
#include "profd/query/top.h"

namespace profd::cli {
namespace {

constexpr size_t kMostSuggestions = 8;

bool AsksForPartOf(const ProfileQuery& query, const TimeRange& range) {
  if (range == TimeRange{}) return query.since != WallTime{} || query.until;
  return query.since > range.start || query.until.value_or(WallTime::max()) < range.end;
}

// "--pid 12 --focus main", without the type and the range.
std::string DescribeSelectors(const Selection& selection) {
  std::string text;
  for (const auto& [name, value] : ToParameters({.selection = selection})) {
    const auto selector = std::ranges::find(Selectors(), name, &SelectorInfo::name);
    if (selector == Selectors().end() || name == "type" || name == "idle" || name == "native") continue;
    text += fmt::format("{}--{}{}", text.empty() ? "" : " ", name, selector->value_name.empty() ? "" : " " + value);
  }
  return text;
}

std::vector<TopRow> RowsBy(const ProfileSource& source, const ProfileQuery& query, GroupKey key) {
  Result<Top> top = source.FetchTop({query, {.key = key}});
  if (!top) return {};
  std::erase_if(top->rows, [](const TopRow& row) { return row.name == kNoName; });
  return std::move(top->rows);
}

std::string SimilarNames(const std::vector<TopRow>& rows, std::string_view wanted) {
  NearNames near(wanted);
  for (const TopRow& row : rows) near.Offer(row.name);
  return fmt::to_string(fmt::join(near.Best(), ", "));
}

// For a name that matches nothing in the range, whatever else is selected.
void SuggestNames(const ProfileSource& source, ProfileQuery query, const LabelTraits& label,
                  const std::vector<std::string>& wanted) {
  const GroupKey key = *EnumNamed<GroupKey>(label.group);
  query.selection = {
      .type = query.selection.type, .labels = {{std::string(label.option), wanted}}, .include_idle = true};
  if (!RowsBy(source, query, key).empty()) return;
  query.selection.labels.clear();
  std::vector<TopRow> rows = RowsBy(source, query, key);
  if (const std::string similar = SimilarNames(rows, wanted.front()); !similar.empty()) {
    Log(LogLevel::kInfo, "No {} has that name. Similar names: {}", label.group, similar);
  } else if (!rows.empty()) {
    std::vector<std::string_view> names;
    for (const TopRow& row : rows | std::views::take(kMostSuggestions)) names.push_back(row.name);
    const std::string more = fmt::format(", and more that `top --by {} --type {} --idle -n 0` lists", label.group,
                                         NameOf(query.selection.type));
    Log(LogLevel::kInfo, "No {} has that name. There are: {}{}", label.group, fmt::join(names, ", "),
        rows.size() > names.size() ? more : "");
  }
}

std::string_view OtherTypeAdvice(const ProfileSource& source, ProfileQuery query, const ProfileInfo& info) {
  const TypeChoice asked = query.selection.type;
  const auto has = [&](TypeChoice type) {
    query.selection.type = type;
    return source.FetchTop({query, {.key = *EnumNamed<GroupKey>("process")}}).value_or(Top{}).total > 0;
  };
  if (IsGauge(asked)) return ". Memory is as of the end of the range, and a process that had ended by then holds none";
  if (asked != TypeChoice::kCpu || !info.measure.IsTime()) return "";
  if (has(TypeChoice::kWall)) return ". --type wall shows waiting too";
  return has(TypeChoice::kMemory) ? ". --type memory shows the memory that it holds" : "";
}

std::string Headline(int64_t total, const Measure& measure, const ProfileInfo& info) {
  if (IsGauge(measure) && info.range != TimeRange{}) {
    return fmt::format("{} of memory at {}", FormatValue(total, measure), FormatLocalTime(info.range.end));
  }
  const std::string coverage = DescribeCoverage(info);
  return fmt::format("{} {}{}{}{}{}", FormatValue(total, measure), measure.unit == "count" ? "" : "of ", measure.name,
                     measure.IsTime() ? " time" : "", coverage.empty() ? "" : ", ", coverage);
}

}  // namespace

void ExplainEmpty(const ProfileSource& source, const ProfileQuery& query, const ProfileInfo& info,
                  std::string_view sought) {
  if (source.daemon() != nullptr && info.observed == Duration{}) {
    Log(LogLevel::kWarning,
        "nothing matches: the daemon has no data for this range. `profctl status` shows what it has");
    return;
  }
  const Selection& selection = query.selection;
  const std::string selectors = DescribeSelectors(selection);
  ProfileQuery widest = query;
  if (info.measure.IsTime()) widest.selection.type = TypeChoice::kWall;
  Log(LogLevel::kWarning, "nothing matches the selection: there are no {}{}{}{}", sought,
      selectors.empty() ? "" : " for ", selectors, OtherTypeAdvice(source, query, info));
  for (const Label<Task>& label : kTaskLabels) {
    const auto wanted = selection.labels.find(label.option);
    if (wanted != selection.labels.end() && label.type == LabelType::kText && !label.group.empty())
      SuggestNames(source, widest, label, wanted->second);
  }
}

void ExplainRange(const ProfileSource& source, const ProfileQuery& query, const ProfileInfo& info,
                  const std::vector<std::string>& notes) {
  if (source.daemon() == nullptr && AsksForPartOf(query, info.range)) {
    Log(LogLevel::kWarning, "a file's samples have no times of their own, so all of it is shown, not only the range");
  }
  for (const std::string& note : notes) {
    const bool may_have_more = source.daemon() != nullptr && IsResamplingNote(note);
    Log(LogLevel::kInfo, "{}{}", note,
        may_have_more ? " A shorter range or a narrower selection may have more detail." : "");
  }
}

Result<Profile> FetchAndExplain(const ProfileSource& source, const ProfileQuery& query) {
  auto profile = source.Fetch(query);
  PROFD_TRY(profile);
  PROFD_TRY(MeasureOf(profile->info, query.selection.type));
  ExplainRange(source, query, profile->info, SelectionNotes(*profile, query.selection));
  if (profile->samples().empty())
    ExplainEmpty(source, query, profile->info, fmt::format("{} samples", NameOf(query.selection.type)));
  return profile;
}

void ExplainTop(const ProfileSource& source, const ProfileQuery& query, const Top& top) {
  ExplainRange(source, query, top.info, NotesOf(top.info, query.selection.type));
  if (top.total == 0) ExplainEmpty(source, query, top.info, fmt::format("{} samples", NameOf(query.selection.type)));
}

std::string Headline(const Top& top) { return Headline(top.total, top.measure, top.info); }

std::string Headline(const Profile& selected, TypeChoice type) {
  return Headline(TotalValue(selected), MeasureOf(selected.info, type).value_or(selected.info.measure), selected.info);
}

std::string SimilarFunctions(const ProfileSource& source, const ProfileQuery& query, std::string_view wanted) {
  return SimilarNames(RowsBy(source, query, GroupKey::kFunction), wanted);
}

}  // namespace profd::cli
