#include <fmt/ranges.h>

#include <algorithm>

#include "lib/flame/caption.h"
#include "lib/flame/escape.h"
#include "lib/flame/stack_lines.h"
#include "profd/flame/live_page.h"
#include "profd/query/notes.h"
#include "profd/query/threads.h"

namespace profd {
namespace {

template <typename Items, typename Write>
std::string JsonArray(const Items& items, Write write) {
  std::string json = "[";
  for (const auto& item : items) json.append(json.size() == 1 ? "" : ",").append(write(item));
  json += ']';
  return json;
}

int64_t UnixMilliseconds(WallTime time) {
  return std::chrono::duration_cast<std::chrono::milliseconds>(time.time_since_epoch()).count();
}

std::string CoverageJson(const ProfileInfo& info) {
  return fmt::format(R"({{"start_ms":{},"end_ms":{},"observed_ns":{}}})", UnixMilliseconds(info.range.start),
                     UnixMilliseconds(info.range.end), info.observed.count());
}

std::string LabelJson(const BoxLabel& label) {
  return fmt::format(R"({{"name":{},"kind":"{}"{}{}}})", ScriptSafeJson(label.name), NameOf(label.kind),
                     label.module.empty() ? "" : R"(,"module":)" + ScriptSafeJson(label.module),
                     label.inlined ? R"(,"inlined":true)" : "");
}

std::string ThreadJson(const ThreadSummary& thread, const Measure& time) {
  const ThreadTotals& totals = thread.totals;
  return fmt::format(R"({{"pid":{},"tid":{},"process":{},"thread":{},"cpu_ns":{},"runnable_ns":{},"blocked_ns":{},)"
                     R"("switches":{},"migrations":{},"reason":"{}"}})",
                     thread.pid, thread.tid, ScriptSafeJson(thread.process), ScriptSafeJson(thread.label),
                     time.Nanoseconds(totals.cpu.count()), time.Nanoseconds(totals.runnable.count()),
                     time.Nanoseconds(totals.blocked.count()), totals.voluntary_switches + totals.involuntary_switches,
                     totals.migrations, NameOf(thread.main_reason));
}

std::string StacksJson(const StackLines& stacks) {
  std::span<const uint32_t> previous;
  return JsonArray(stacks.lines(), [&](const StackLine& line) {
    const auto rest = std::span(std::ranges::mismatch(line.labels, previous).in1, line.labels.end());
    previous = line.labels;
    return fmt::format("{},{},{}{}{},{},{},{}", line.labels.size() - rest.size(), rest.size(), fmt::join(rest, ","),
                       rest.empty() ? "" : ",", line.self_depth, line.amounts.value, line.amounts.waiting,
                       line.amounts.before);
  });
}

std::vector<std::string> PageNotes(const PageProfiles& profiles, const Selection& selection) {
  std::vector<std::string> notes = SelectionNotes(*profiles.shown, selection);
  if (profiles.threads != nullptr && profiles.threads->info.ids_dropped) notes.emplace_back(kIdsDroppedNote);
  if (profiles.baseline == nullptr) return notes;
  notes.insert(notes.begin(), profiles.scaling.explanation + " A box is as wide as both sides together.");
  for (const std::string& note : SelectionNotes(*profiles.baseline, selection)) {
    if (std::ranges::find(notes, note) == notes.end()) notes.push_back("Before: " + note);
  }
  return notes;
}

}  // namespace

std::string PageData(const PageProfiles& profiles, const FlameOptions& options) {
  const Profile& shown = *profiles.shown;
  const StackLines stacks(shown, options, profiles.baseline);
  std::vector<ThreadSummary> threads;
  if (profiles.threads != nullptr) threads = SummariseThreads(*profiles.threads, options.selection);
  return fmt::format(
      R"({{"title":{},"unit":{},"notes":{},"coverage":{},"baseline":{},"baseline_scale":{},"frames":{},"stacks":{},)"
      R"("threads":{}}})",
      ScriptSafeJson(Heading(shown, options)), ScriptSafeJson(UnitWord(DrawnMeasure(shown, options))),
      JsonArray(PageNotes(profiles, options.selection), ScriptSafeJson), CoverageJson(shown.info),
      profiles.baseline == nullptr ? "null" : CoverageJson(profiles.baseline->info), profiles.scaling.factor,
      JsonArray(stacks.labels(), LabelJson), StacksJson(stacks), JsonArray(threads, [&](const ThreadSummary& thread) {
        return ThreadJson(thread, profiles.threads->info.TimeMeasure());
      }));
}

}  // namespace profd
