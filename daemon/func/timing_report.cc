#include "daemon/func/timing_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "profd/base/text.h"
#include "profd/base/units.h"
#include "profd/format/table.h"

namespace profd::func {
namespace {

using TimingObject = nlohmann::ordered_json;

constexpr int64_t kBarWidth = 40;
// A few calls are always in progress at the start and at the end.
constexpr int64_t kUntimedPercentToMention = 2;

std::string Nanoseconds(double ns) { return FormatDuration(Duration(std::llround(ns))); }
std::string Nanoseconds(int64_t ns) { return FormatDuration(Duration(ns)); }

std::string_view WhyUntimed(const FunctionTiming& timing) {
  const ProbedFunction& function = timing.function;
  if (function.probe.empty()) return "are explained in the notes of each function";  // this is several combined
  if (timing.unpaired)
    return "were in progress at one stack address at once, as with coroutines that copy their stacks";
  if (function.probe == "fentry") return "had not returned by the end";
  if (function.probe == "kprobe")
    return "had not returned by the end, or were more at once than a kretprobe can follow";
  if (function.has_other_exits) {
    return "left by a tail call or another exit with no probe before their return address had one, threw, or had not "
           "returned";
  }
  return "had not returned by the end, or left by an exception or a longjmp";
}

std::vector<std::string> NotesOn(const FunctionTiming& timing) {
  std::vector<std::string> notes = timing.notes;
  if (timing.function.indirect) {
    notes.emplace_back("an ifunc: these are the calls of the code that it chose for this CPU, under any of its names");
  }
  if (timing.calls == 0 && timing.function.probe == "uprobe") {
    notes.emplace_back("the probes saw no call: they do not see inlined copies, or with -p the process's children");
  }
  if (timing.samples > 0) {
    notes.push_back(fmt::format("too short for a probe to time: the mean is from {} samples and the exact call count",
                                FormatCount(timing.samples)));
  } else if (timing.timed > 0 && timing.mean_ns < timing.error_ns) {
    notes.push_back(fmt::format("too short for a probe to time: all that is known is that the mean is under {}",
                                Nanoseconds(timing.mean_ns + timing.error_ns)));
  }
  if ((timing.calls - timing.timed) * 100 > timing.calls * kUntimedPercentToMention) {
    notes.push_back(fmt::format("{} of the {} calls were counted but not timed: they {}",
                                FormatCount(timing.calls - timing.timed), FormatCount(timing.calls),
                                WhyUntimed(timing)));
  }
  if (timing.missed > 0) {
    notes.push_back(fmt::format("the kernel skipped {} more hits, which came while the probe was already running",
                                FormatCount(timing.missed)));
  }
  return notes;
}

std::vector<std::string> NotesOn(const TimingReport& report) {
  std::vector<std::string> notes = report.notes;
  if (report.backed_off) {
    notes.push_back(fmt::format(
        "the probes backed off at the overhead limit: calls were counted for {} of {}, slowed by the probes; "
        "--max-overhead raises the limit",
        FormatDuration(report.probed), FormatDuration(report.elapsed)));
  }
  return notes;
}

std::string PercentileText(const FunctionTiming& timing, int percent) {
  const auto value = timing.Percentile(percent);
  return value ? Nanoseconds(*value) : "under " + Nanoseconds(timing.NoiseAt(percent));
}

std::string HistogramText(const std::vector<DurationBucket>& buckets) {
  TextTable table({{"FROM"}, {"TO"}, {"CALLS"}, {"", TextTable::Align::kLeft}});
  const int64_t most = std::ranges::max(buckets, {}, &DurationBucket::calls).calls;
  for (const DurationBucket& bucket : buckets) {
    table.AddRow({Nanoseconds(bucket.from_ns), Nanoseconds(bucket.to_ns), FormatCount(bucket.calls),
                  std::string((bucket.calls * kBarWidth + most / 2) / most, '#')});
  }
  return table.Render();
}

std::string CallersText(const FunctionTiming& timing) {
  TextTable table({{"SHARE"}, {"CALLER", TextTable::Align::kLeft}});
  for (const auto& [caller, calls] : timing.callers) {
    table.AddRow({FormatShare(std::min(calls, timing.calls), timing.calls), caller});
  }
  return table.Render();
}

std::string FunctionText(const FunctionTiming& timing) {
  const ProbedFunction& function = timing.function;
  std::string text = fmt::format("{} ({}, by {})\n  calls       {}\n", Printable(function.name),
                                 Printable(function.module), function.probe, FormatCount(timing.calls));
  if (timing.timed > 0) {
    text += fmt::format("  mean        {} +/- {}\n", Nanoseconds(timing.mean_ns), Nanoseconds(timing.error_ns));
    for (const int percent : kPercentiles) {
      text += fmt::format("  p{}         {}\n", percent, PercentileText(timing, percent));
    }
    text += fmt::format("  taken out   {} of probe cost and {} of waiting for a CPU, per call\n",
                        Nanoseconds(timing.probe_cost_ns), Nanoseconds(timing.runnable_ns));
  }
  for (const std::string& note : NotesOn(timing)) text += fmt::format("  note        {}\n", note);
  if (const auto buckets = timing.Histogram(); !buckets.empty()) text += "\n" + HistogramText(buckets);
  if (!timing.callers.empty()) text += "\n" + CallersText(timing);
  return text;
}

std::string OverviewText(const std::vector<FunctionTiming>& functions) {
  TextTable table({{"CALLS"}, {"MEAN"}, {"+/-"}, {"TOTAL"}, {"FUNCTION", TextTable::Align::kLeft}});
  for (const FunctionTiming& timing : functions) {
    const auto time = [&](double ns) { return timing.timed > 0 ? Nanoseconds(ns) : "-"; };
    table.AddRow({FormatCount(timing.calls), time(timing.mean_ns), time(timing.error_ns),
                  time(timing.mean_ns * static_cast<double>(timing.calls)), timing.function.name});
  }
  return table.Render();
}

TimingObject FunctionJson(const FunctionTiming& timing) {
  const auto measured = [&](double ns) { return timing.timed > 0 ? TimingObject(std::llround(ns)) : TimingObject(); };
  TimingObject object{{"name", timing.function.name},
                      {"module", timing.function.module},
                      {"probe", timing.function.probe},
                      {"calls", timing.calls},
                      {"timed_calls", timing.timed},
                      {"missed_hits", timing.missed},
                      {"method", timing.samples > 0 ? "samples" : "probes"},
                      {"mean_ns", measured(timing.mean_ns)},
                      {"error_ns", measured(timing.error_ns)},
                      {"probe_cost_ns", measured(timing.probe_cost_ns)},
                      {"runnable_mean_ns", measured(timing.runnable_ns)},
                      {"resolution_ns", timing.resolution_ns}};
  for (const int percent : kPercentiles) {
    const auto value = timing.Percentile(percent);
    object[fmt::format("p{}_ns", percent)] = value ? TimingObject(*value) : TimingObject();
    if (!value && timing.timed > 0) object[fmt::format("p{}_under_ns", percent)] = timing.NoiseAt(percent);
  }
  object["histogram"] = TimingObject::array();
  for (const DurationBucket& bucket : timing.Histogram()) {
    object["histogram"].push_back({{"from_ns", bucket.from_ns}, {"to_ns", bucket.to_ns}, {"calls", bucket.calls}});
  }
  object["callers"] = TimingObject::array();
  for (const auto& [caller, calls] : timing.callers) object["callers"].push_back({{"name", caller}, {"calls", calls}});
  object["notes"] = NotesOn(timing);
  return object;
}

}  // namespace

std::string TimingText(const TimingReport& report) {
  const bool several = report.functions.size() > 1;
  std::string text = several ? OverviewText(report.functions) + "\n" : "";
  for (const FunctionTiming& timing : report.functions) {
    if (timing.calls > 0 || !several) text += FunctionText(timing) + "\n";
  }
  text += fmt::format("Probed for {}, at a cost of {} of CPU time.\n", FormatDuration(report.probed),
                      FormatDuration(report.overhead));
  for (const std::string& note : NotesOn(report)) text += fmt::format("Note: {}.\n", Printable(note));
  return text;
}

std::string TimingJson(const TimingReport& report) {
  TimingObject object = FunctionJson(CombineTimings(report.functions, report.pattern));
  for (const std::string& note : NotesOn(report)) object["notes"].push_back(note);
  object["elapsed_ns"] = report.elapsed.count();
  object["probed_ns"] = report.probed.count();
  object["overhead_ns"] = report.overhead.count();
  object["backed_off"] = report.backed_off;
  for (const FunctionTiming& timing : report.functions) object["functions"].push_back(FunctionJson(timing));
  return object.dump(2, ' ', false, TimingObject::error_handler_t::replace) + "\n";
}

}  // namespace profd::func
