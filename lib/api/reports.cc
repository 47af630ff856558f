#include "profd/api/reports.h"

#include "lib/api/json.h"
#include "profd/base/calendar.h"

namespace profd {
namespace {

using nlohmann::json;

// Sets values under names that end in their unit.
class ValueSetter {
 public:
  explicit ValueSetter(const Measure& measure) : is_time_(measure.IsTime()) {
    if (measure.name == "samples") suffix_ = "_samples";
    if (measure.unit == "bytes") suffix_ = "_bytes";
    if (is_time_) suffix_ = "_us";
  }

  void operator()(json& object, const std::string& name, int64_t value) const {
    object[name + suffix_] = is_time_ ? Microseconds(Duration(value)) : value;
  }

 private:
  bool is_time_;
  std::string suffix_ = "_count";
};

json RangeJson(const TimeRange& range) {
  json object;
  object["since"] = FormatRfc3339(range.start);
  object["until"] = FormatRfc3339(range.end);
  return object;
}

json CoverageJson(const ProfileInfo& info) {
  json report = info.range == TimeRange{} ? json::object() : RangeJson(info.range);
  report["observed_us"] = Microseconds(info.observed);
  report["resolution_us"] = Microseconds(info.resolution);
  report["samples_lost"] = info.samples_lost;
  report["gaps"] = json::array();
  for (const TimeRange& gap : info.gaps) report["gaps"].push_back(RangeJson(gap));
  return report;
}

json NeighbourList(const std::vector<Neighbour>& neighbours, const ValueSetter& set) {
  json list = json::array();
  for (const Neighbour& neighbour : neighbours) {
    json& row = list.emplace_back();
    row["name"] = neighbour.name;
    set(row, "total", neighbour.value);
  }
  return list;
}

json ThreadJson(const ThreadSummary& thread) {
  const ThreadTotals& totals = thread.totals;
  json row;
  row["pid"] = thread.pid;
  row["tid"] = thread.tid;
  row["process"] = thread.process;
  row["thread"] = thread.thread;
  row["start_function"] = thread.start_function;
  row["kind"] = NameOf(thread.kind);
  row["cpu_us"] = Microseconds(totals.cpu);
  row["kernel_cpu_us"] = Microseconds(totals.kernel_cpu);
  row["runnable_us"] = Microseconds(totals.runnable);
  row["blocked_us"] = Microseconds(totals.blocked);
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

std::string TopToJson(const Top& top, const ProfileInfo& info, const Measure& measure) {
  const ValueSetter set(measure);
  json report = CoverageJson(info);
  report["measure"] = measure.name;
  report["idle_hidden_us"] = Microseconds(info.idle_hidden);
  set(report, "total", top.total);
  json& rows = report["rows"] = json::array();
  for (const TopRow& row : top.rows) {
    json& object = rows.emplace_back();
    object["name"] = row.name;
    if (!row.module.empty()) object["module"] = row.module;
    set(object, "self", row.self);
    set(object, "total", row.total);
    if (top.idle > 0) set(object, "idle", row.idle);
  }
  return DumpJson(report);
}

std::string NeighboursToJson(std::string_view function, const Neighbours& neighbours, const ProfileInfo& info,
                             const Measure& measure) {
  const ValueSetter set(measure);
  json report = CoverageJson(info);
  report["measure"] = measure.name;
  report["name"] = function;
  set(report, "self", neighbours.self);
  set(report, "total", neighbours.total);
  report["callers"] = NeighbourList(neighbours.callers, set);
  report["callees"] = NeighbourList(neighbours.callees, set);
  return DumpJson(report);
}

std::string ThreadsToJson(std::span<const ThreadSummary> threads, const ProfileInfo& info) {
  json report = CoverageJson(info);
  json& rows = report["rows"] = json::array();
  for (const ThreadSummary& thread : threads) rows.push_back(ThreadJson(thread));
  return DumpJson(report);
}

std::string DiffToJson(std::span<const DiffRow> rows, double factor, const Measure& measure) {
  const ValueSetter set(measure);
  json report;
  report["measure"] = measure.name;
  report["baseline_scale"] = factor;
  json& list = report["rows"] = json::array();
  for (const DiffRow& row : rows) {
    json& object = list.emplace_back();
    object["name"] = row.name;
    set(object, "self_before", row.self_before);
    set(object, "self_after", row.self_after);
    set(object, "total_before", row.total_before);
    set(object, "total_after", row.total_after);
  }
  return DumpJson(report);
}

}  // namespace profd
