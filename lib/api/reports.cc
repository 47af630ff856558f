#include "profd/api/reports.h"

#include "lib/api/json.h"
#include "profd/base/calendar.h"
#include "profd/base/text.h"

namespace profd {
namespace {

using nlohmann::json;

// Sets and gets values under names that end in their unit.
class Values {
 public:
  explicit Values(const Measure& measure) : scale_(measure.unit == kNanoseconds ? 1000 : 1) {
    if (measure.name == "samples") suffix_ = "_samples";
    if (measure.unit == "bytes") suffix_ = "_bytes";
    if (measure.IsTime()) suffix_ = "_us";
  }

  void Set(json& object, const std::string& name, int64_t value) const {
    object[name + suffix_] = (value + scale_ / 2) / scale_;
  }
  int64_t Get(const json& object, const std::string& name) const {
    return std::clamp<int64_t>(object.value(name + suffix_, int64_t{0}), 0, INT64_MAX / scale_) * scale_;
  }

 private:
  int64_t scale_;
  std::string suffix_ = "_count";
};

// Row by row. As one document in memory, a large table would take many times the room of its text.
template <typename Rows, typename ToJson>
std::string WithRows(const json& report, const Rows& rows, ToJson to_json) {
  std::string text = DumpJson(report);
  text.replace(text.size() - 3, 3, ",\n  \"rows\": [");
  for (const auto& row : rows) {
    text += text.ends_with('[') ? "\n" : ",\n";
    const std::string lines = DumpJson(to_json(row));
    for (const std::string_view line : Split(lines, '\n')) text.append("    ").append(line) += '\n';
    text.pop_back();
  }
  return text + "\n  ]\n}\n";
}

TimeRange RangeFromJson(const json& object) {
  const auto time = [&](const char* name) { return ParseTime(object.value(name, ""), {}).value_or(WallTime()); };
  return {time("since"), time("until")};
}

json NeighbourList(const std::vector<TopRow>& neighbours, const Values& values) {
  json list = json::array();
  for (const TopRow& neighbour : neighbours)
    values.Set(list.emplace_back(json{{"name", neighbour.name}}), "total", neighbour.total);
  return list;
}

json TopRowJson(const TopRow& row, const Top& top, const Values& values) {
  json object = {{"name", row.name}, {"samples", row.samples}};
  if (!row.module.empty()) object["module"] = row.module;
  if (!row.build_id.empty()) object["build_id"] = row.build_id;
  if (!row.command.empty()) object.update({{"pid", row.pid}, {"command", row.command}});
  values.Set(object, "self", row.self);
  values.Set(object, "total", row.total);
  values.Set(object, "error", row.error);
  if (top.idle > 0) values.Set(object, "idle", row.idle);
  return object;
}

std::vector<TopRow> TopRowsFromJson(const json& report, const char* name, const Values& values) {
  std::vector<TopRow> rows;
  if (!report.contains(name)) return rows;
  for (const json& row : report.at(name)) {
    rows.push_back({.name = row.at("name"),
                    .self = values.Get(row, "self"),
                    .total = values.Get(row, "total"),
                    .idle = values.Get(row, "idle"),
                    .samples = row.value("samples", int64_t{0}),
                    .error = values.Get(row, "error"),
                    .module = row.value("module", ""),
                    .build_id = row.value("build_id", ""),
                    .pid = row.value("pid", 0),
                    .command = row.value("command", "")});
  }
  return rows;
}

json ThreadJson(const ThreadSummary& thread, const Values& times) {
  const ThreadTotals& totals = thread.totals;
  json row;
  row["pid"] = thread.pid;
  row["tid"] = thread.tid;
  row["process"] = thread.process;
  row["thread"] = thread.thread;
  row["start_function"] = thread.start_function;
  row["command"] = thread.command;
  row["kind"] = NameOf(thread.kind);
  times.Set(row, "cpu", totals.cpu.count());
  times.Set(row, "kernel_cpu", totals.kernel_cpu.count());
  times.Set(row, "runnable", totals.runnable.count());
  times.Set(row, "blocked", totals.blocked.count());
  row["switches"] = totals.voluntary_switches + totals.involuntary_switches;
  row["voluntary_switches"] = totals.voluntary_switches;
  row["involuntary_switches"] = totals.involuntary_switches;
  row["migrations"] = totals.migrations;
  row["reason"] = NameOf(thread.main_reason);
  row["counters"] = totals.counters;
  if (const auto rate = InstructionsPerCycle(totals)) row["instructions_per_cycle"] = *rate;
  return row;
}

}  // namespace

std::string TopToJson(const Top& top, const TopRequest& request) {
  const Values values(top.measure);
  json report = CoverageJson(top.info);
  report["measure"] = top.measure.name;
  report["unit"] = top.measure.unit;
  report["idle_hidden_us"] = Microseconds(top.info.idle_hidden);
  report["cpus"] = top.info.cpus;
  report["rows_left_out"] = top.rows_left_out;
  values.Set(report, "selected", top.total);
  values.Set(report, "total", request.function.empty() ? top.total : top.neighbours.total);
  values.Set(report, "idle", top.idle);
  if (request.function.empty())
    return WithRows(report, top.rows, [&](const TopRow& row) { return TopRowJson(row, top, values); });
  report["name"] = request.function;
  values.Set(report, "self", top.neighbours.self);
  report["callers"] = NeighbourList(top.neighbours.callers, values);
  report["callees"] = NeighbourList(top.neighbours.callees, values);
  return DumpJson(report);
}

Result<Top> TopFromJson(std::string_view text) try {
  const json report = json::parse(text);
  Top top{.measure = {report.at("measure"), report.at("unit")}};
  const Values values(top.measure);
  const Values times(Measure{});
  top.info = {.measure = top.measure.IsTime() ? Measure{} : top.measure,
              .range = RangeFromJson(report),
              .observed = Duration(times.Get(report, "observed")),
              .resolution = Duration(times.Get(report, "resolution")),
              .cpus = report.at("cpus"),
              .samples_lost = report.at("samples_lost"),
              .idle_hidden = Duration(times.Get(report, "idle_hidden")),
              .notes = report.at("notes")};
  for (const json& gap : report.at("gaps")) top.info.gaps.push_back(RangeFromJson(gap));
  top.total = values.Get(report, "selected");
  top.idle = values.Get(report, "idle");
  top.rows = TopRowsFromJson(report, "rows", values);
  top.rows_left_out = report.at("rows_left_out");
  top.neighbours = {values.Get(report, "self"), values.Get(report, "total"), TopRowsFromJson(report, "callers", values),
                    TopRowsFromJson(report, "callees", values)};
  return top;
} catch (const json::exception& error) {
  return Fail("{}", error.what());
}

std::string ThreadsToJson(std::span<const ThreadSummary> threads, const ProfileInfo& info) {
  const Values times(info.TimeMeasure());
  return WithRows(CoverageJson(info), threads, [&](const ThreadSummary& thread) { return ThreadJson(thread, times); });
}

std::string DiffToJson(std::span<const DiffRow> rows, double factor, const Measure& measure) {
  const Values values(measure);
  return WithRows({{"measure", measure.name}, {"baseline_scale", factor}}, rows, [&](const DiffRow& row) {
    json object = {{"name", row.name}, {"samples", row.samples}, {"within_noise", row.within_noise}};
    values.Set(object, "self_before", row.self_before);
    values.Set(object, "self_after", row.self_after);
    values.Set(object, "total_before", row.total_before);
    values.Set(object, "total_after", row.total_after);
    values.Set(object, "error", row.error);
    return object;
  });
}

}  // namespace profd
