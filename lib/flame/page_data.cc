#include <fmt/ranges.h>

#include <algorithm>

#include "lib/flame/caption.h"
#include "lib/flame/escape.h"
#include "lib/flame/stack_lines.h"
#include "profd/flame/live_page.h"
#include "profd/query/gauges.h"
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
                     R"("idle_ns":{},"switches":{},"migrations":{},"reason":"{}"}})",
                     thread.pid, thread.tid, ScriptSafeJson(thread.command), ScriptSafeJson(thread.label),
                     time.Nanoseconds(totals.cpu.count()), time.Nanoseconds(totals.runnable.count()),
                     time.Nanoseconds(totals.blocked.count()), time.Nanoseconds(thread.idle.count()),
                     totals.voluntary_switches + totals.involuntary_switches, totals.migrations,
                     NameOf(thread.main_reason));
}

// Where a filter keeps only a part of a thread's time, its row has only that part.
std::string ThreadsJson(const Profile* profile, const Selection& selection) {
  if (profile == nullptr) return "[]";
  Profile matching;
  Importer import(profile->names, matching.names);
  bool has_waits = false;
  for (const auto& [key, amount] : profile->samples()) {
    has_waits |= IsWait(key.type);
    if (!SplitsThreads(selection) || key.task == TaskId::kNone) continue;
    matching.Add({.task = import(key.task), .type = key.type, .reason = key.reason, .idle = key.idle}, amount);
    matching.AddThread(import(key.task), TotalsOf(key.type, amount.value));
  }
  return JsonArray(SummariseThreads(SplitsThreads(selection) ? matching : *profile, selection),
                   [&](ThreadSummary thread) {
                     if (!has_waits) thread.main_reason = WaitReason::kNone;
                     return ThreadJson(thread, profile->info.TimeMeasure());
                   });
}

// Each line leaves out the start that it shares with the one before.
Result<> WriteStacks(const StackLines& stacks, const WritePiece& write) {
  std::string piece;
  std::span<const uint32_t> previous;
  for (const StackLine& line : stacks.lines()) {
    const auto rest = std::span(std::ranges::mismatch(line.labels, previous).in1, line.labels.end());
    fmt::format_to(std::back_inserter(piece), "{}{},{},{}{}{},{},{},{},{}", previous.empty() ? "" : ",",
                   line.labels.size() - rest.size(), rest.size(), fmt::join(rest, ","), rest.empty() ? "" : ",",
                   line.self_depth, line.amounts.value, line.amounts.waiting, line.amounts.idle, line.amounts.before);
    previous = line.labels;
    if (piece.size() >= kPieceBytes) PROFD_TRY(write(std::exchange(piece, {})));
  }
  return write(piece);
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

Result<> WritePageData(const PageProfiles& profiles, const FlameOptions& options, const WritePiece& write) {
  const Profile& shown = *profiles.shown;
  const StackLines stacks(shown, options, profiles.baseline);
  const auto note_json = [&](const std::string& note) { return ScriptSafeJson(PageWords(note, shown.info.range.end)); };
  PROFD_TRY(write(fmt::format(
      R"({{"title":{},"unit":{},"notes":{},"coverage":{},"baseline":{},"baseline_scale":{},"frames":{},)"
      R"("threads":{},"threads_before":{},"splits_threads":{},"is_gauge":{},"stacks":[)",
      ScriptSafeJson(Heading(shown, options)), ScriptSafeJson(UnitWord(DrawnMeasure(shown, options))),
      JsonArray(PageNotes(profiles, options.selection), note_json), CoverageJson(shown.info),
      profiles.baseline == nullptr ? "null" : CoverageJson(profiles.baseline->info), profiles.scaling.factor,
      JsonArray(stacks.labels(), LabelJson), ThreadsJson(profiles.threads, options.selection),
      ThreadsJson(profiles.threads_before, options.selection), SplitsThreads(options.selection),
      IsGauge(options.selection.type))));
  PROFD_TRY(WriteStacks(stacks, write));
  return write("]}");
}

std::string PageData(const PageProfiles& profiles, const FlameOptions& options) {
  return Joined(std::bind_front(WritePageData, profiles, options));
}

ProfileQuery ThreadTableQuery(ProfileQuery query, const ProfileInfo& covered) {
  query.selection = ForThreads(query.selection);
  query.with_stacks = false;
  if (covered.range != TimeRange{})
    std::tie(query.since, query.until) = std::pair(covered.range.start, covered.range.end);
  return query;
}

}  // namespace profd
