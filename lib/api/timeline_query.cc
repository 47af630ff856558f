#include "profd/api/timeline_query.h"

#include <algorithm>

#include "lib/api/json.h"
#include "profd/base/text.h"

namespace profd {
namespace {

constexpr int kMostTimelinePoints = 2000;
constexpr int kMostSeries = 1000;
constexpr int kMostSeriesPoints = 20'000;

struct UsageField {
  std::string name;
  double Usage::* member;
  double unit;
  int64_t Of(const Usage& usage) const { return static_cast<int64_t>(usage.*member / unit); }
};

std::vector<UsageField> FieldsOf(const Timeline& timeline) {
  std::vector<UsageField> fields = {{"cpu_us", &Usage::cpu, 1000}, {"runnable_us", &Usage::runnable, 1000}};
  if (!timeline.measure) return fields;
  const Measure& measure = *timeline.measure;
  const char* value = measure.IsTime() ? "value_us" : measure.unit == "bytes" ? "value_bytes" : "value_count";
  fields.insert(fields.end(), {{"blocked_us", &Usage::blocked, 1000},
                               {"idle_us", &Usage::idle, 1000},
                               {"memory_bytes", &Usage::memory, 1},
                               {value, &Usage::value, measure.IsTime() ? 1000.0 : 1.0}});
  return fields;
}

nlohmann::json SeriesJson(const Series& series, std::span<const UsageField> fields, size_t points) {
  nlohmann::json row = {{"name", Printable(series.name)}, {"selectors", EncodeParameters(series.selectors)}};
  for (const UsageField& field : fields) {
    std::vector<int64_t> values(points);
    for (const auto& [place, usage] : series.points) {
      if (place < points) values[place] = field.Of(usage);
    }
    row["total"][field.name] = field.Of(series.total);
    row["points"][field.name] = values;
  }
  return row;
}

}  // namespace

Result<TimelineQuery> ParseTimelineQuery(Parameters parameters, WallTime now) {
  TimelineQuery query;
  TimelineRequest& request = query.timeline;
  PROFD_TRY(Assign(request.points, TakeNumber(parameters, "points", "300", 1, kMostTimelinePoints)));
  PROFD_TRY(Assign(request.rows, TakeNumber(parameters, "rows", "10", 1, kMostSeries)));
  query.plain = std::ranges::all_of(parameters,
                                    [](const auto& field) { return field.first == "since" || field.first == "until"; });
  if (const std::optional<std::string> by = TakeParameter(parameters, "by")) {
    PROFD_TRY(Assign(request.by, ParseBreakdown(*by)));
    if (request.points * request.rows > kMostSeriesPoints)
      return Fail("points times rows may be at most {}: ask for fewer of either", kMostSeriesPoints);
  }
  parameters.emplace(parameters.begin(), "since", "start");
  PROFD_TRY(Assign(query.profile, ParseProfileQuery(parameters, now)));
  PROFD_TRY(Selector::Create(query.profile.selection));
  return query;
}

// Row by row. As one document in memory, it would take many times the room of its text.
std::string TimelineToJson(const Timeline& timeline) {
  const auto dump = [](const nlohmann::json& json) {
    return json.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
  };
  const auto ms = [](WallTime time) { return time.time_since_epoch() / std::chrono::milliseconds(1); };
  const std::vector<UsageField> fields = FieldsOf(timeline);
  std::string text = fmt::format(R"({{"cpus":{},"points":[)", timeline.cpus);
  for (const auto& [range, observed, usage] : timeline.points) {
    nlohmann::json point = {{"start_ms", ms(range.start)},
                            {"end_ms", ms(range.end)},
                            {"observed_us", observed / std::chrono::microseconds(1)},
                            {"kernel_us", static_cast<int64_t>(usage.kernel / 1000)},
                            {"kthread_us", static_cast<int64_t>(usage.kthread / 1000)}};
    for (const UsageField& field : fields) point[field.name] = field.Of(usage);
    text += (text.ends_with('[') ? "" : ",") + dump(point);
  }
  if (!timeline.measure) return text + "]}\n";
  text += R"(],"series":[)";
  for (const Series& series : timeline.series)
    text += (text.ends_with('[') ? "" : ",") + dump(SeriesJson(series, fields, timeline.points.size()));
  return text + fmt::format(R"(],"series_left_out":{},"measure":{},"notes":{}}})"
                            "\n",
                            timeline.series_left_out, dump(timeline.measure->name), dump(timeline.notes));
}

}  // namespace profd
