#include "profd/flame/trace.h"

#include <map>
#include <set>

#include "lib/flame/escape.h"
#include "lib/flame/thread_track.h"
#include "profd/base/calendar.h"
#include "profd/base/memo.h"
#include "profd/base/units.h"
#include "profd/query/grouping.h"
#include "profd/query/notes.h"
#include "profd/query/stack_path.h"

namespace profd {
namespace {

// Viewers load this many in seconds. The shortest slices of a longer trace are left out.
constexpr size_t kMostSlices = 400'000;
constexpr int32_t kOverviewPid = 1 << 23;  // no process has it

// Of one program in one process.
struct Life {
  TimeRange range;
  TaskId task;
  std::optional<int64_t> status;
};

// In order of their starts.
std::vector<Life> LivesOf(const Profile& profile) {
  std::vector<const Event*> changes;
  for (const Event& event : profile.events.list()) {
    if (event.kind == EventKind::kStart || event.kind == EventKind::kEnd) changes.push_back(&event);
  }
  std::ranges::stable_sort(changes, {}, &Event::start);
  std::vector<Life> lives;
  std::map<int32_t, size_t> running;
  for (const Event* change : changes) {
    const TaskId task = profile.events.KeyOf(*change).task;
    const auto before = running.extract(profile.names[task].pid);
    if (before) lives[before.mapped()].range.end = change->start;
    if (change->kind == EventKind::kStart) {
      running[profile.names[task].pid] = lives.size();
      lives.push_back({{change->start, profile.info.range.end}, task});
    } else if (before) {
      lives[before.mapped()].status = change->value;
    } else {
      lives.push_back({{profile.info.range.start, change->start}, task, change->value});
    }
  }
  std::ranges::stable_sort(lives, {}, [](const Life& life) { return life.range.start; });
  return lives;
}

class TraceWriter {
 public:
  TraceWriter(const Profile& profile, const FlameOptions& options)
      : profile_(profile), names_(profile.names), options_(options) {
    for (const Event& event : profile.events.list()) {
      if (event.kind != EventKind::kSample && event.kind != EventKind::kWait) continue;
      const TaskId task = profile.events.KeyOf(event).task;
      Track& track = tracks_[{names_[task].pid, names_[task].tid}];
      if (track.moments.empty() || event.start > track.moments.back()->start) track.task = task;
      track.moments.push_back(&event);
    }
    tracks_.erase({0, 0});  // interrupts, on every CPU at once
  }

  std::string Write() {
    WriteLives();
    std::vector<Duration> lengths;
    for (auto& [ids, track] : tracks_) {
      track.slices = trace::SlicesOf(profile_, track.moments, options_.lines);
      for (const trace::Slice& slice : track.slices) lengths.push_back(slice.range.end - slice.range.start);
    }
    Duration too_short{};
    if (lengths.size() > kMostSlices) {
      std::ranges::nth_element(lengths, lengths.begin() + kMostSlices, std::greater());
      too_short = lengths[kMostSlices];
    }
    for (const auto& [ids, track] : tracks_) WriteTrack(track, too_short);
    if (!out_.empty()) out_.erase(out_.size() - 2, 1);
    return fmt::format(
        R"({{"displayTimeUnit":"ms","otherData":{{"exporter":"profd {}","start":"{}","slices_left_out_up_to":"{}"}},)"
        "\"traceEvents\":[\n{}]}}\n",
        PROFD_VERSION, FormatRfc3339(profile_.info.range.start), FormatDuration(too_short), out_);
  }

 private:
  struct Track {
    TaskId task{};  // under its latest name
    std::vector<const Event*> moments;
    std::vector<trace::Slice> slices;
  };

  // Whole microseconds, so that no rounding in a viewer lets a callee outlast its caller.
  int64_t Stamp(WallTime time) const {
    return std::max(time - profile_.info.range.start, Duration()) / std::chrono::microseconds(1);
  }

  // `name` and `more` are JSON.
  void WriteSlice(int32_t pid, int32_t tid, const TimeRange& range, std::string_view category, std::string_view name,
                  std::string_view more = "") {
    fmt::format_to(std::back_inserter(out_),
                   R"({{"ph":"X","pid":{},"tid":{},"ts":{},"dur":{},"cat":"{}","name":{}{}}},)"
                   "\n",
                   pid, tid, Stamp(range.start), Stamp(range.end) - Stamp(range.start), category, name, more);
  }

  void WriteName(std::string_view of, int32_t pid, int32_t tid, std::string_view name) {
    fmt::format_to(std::back_inserter(out_),
                   R"({{"ph":"M","pid":{},"tid":{},"name":"{}_name","args":{{"name":{}}}}},)"
                   "\n",
                   pid, tid, of, ScriptSafeJson(name));
  }

  // Each in the first lane that is free by then.
  void WriteLives() {
    std::multimap<WallTime, int32_t> busy;  // lanes, by when they become free
    std::set<int32_t> free;
    for (const auto& [range, task, status] : LivesOf(profile_)) {
      while (!busy.empty() && busy.begin()->first <= range.start) free.insert(busy.extract(busy.begin()).mapped());
      const int32_t lane = free.empty() ? static_cast<int32_t>(busy.size()) : free.extract(free.begin()).value();
      busy.emplace(range.end, lane);
      WriteSlice(kOverviewPid, kOverviewPid + lane, range, "process", ScriptSafeJson(CommandOf(names_, names_[task])),
                 fmt::format(R"(,"args":{{"pid":{}{}}})", names_[task].pid,
                             status ? fmt::format(R"(,"end":"{}")", DescribeEnd(*status)) : ""));
    }
    if (!busy.empty()) WriteName("process", kOverviewPid, kOverviewPid, "All processes");
  }

  void WriteTrack(const Track& track, Duration too_short) {
    const Task task = names_[track.task];
    if (std::exchange(last_pid_, task.pid) != task.pid)
      WriteName("process", task.pid, task.tid, CommandOf(names_, task));
    WriteName("thread", task.pid, task.tid, names_.ThreadLabel(track.task));
    for (const auto& [range, frame, type, reason] : track.slices) {
      if (range.end - range.start <= too_short) continue;
      if (frame != FrameId::kNone) {
        WriteSlice(task.pid, task.tid, range, NameOf(names_[frame].kind), frame_names_.Get(frame, [&, id = frame] {
          return ScriptSafeJson(StepName(names_, {.frame = id}, {.lines = options_.lines}));
        }));
      } else {
        WriteSlice(task.pid, task.tid, range, "state",
                   IsWait(type) ? fmt::format(R"("{}: {}")", NameOf(type), NameOf(reason)) : R"("running")");
      }
    }
    for (const Event* moment : track.moments) {
      const SampleKey key = profile_.events.KeyOf(*moment);
      const Task waker = names_[key.waker];
      if (key.type != SampleType::kBlocked || moment->length <= too_short || !tracks_.contains({waker.pid, waker.tid}))
        continue;
      const TimeRange then{moment->end(), moment->end()};
      WriteSlice(waker.pid, waker.tid, then, "wakeup", R"("wakes")",
                 fmt::format(R"(,"bind_id":{},"flow_out":true)", ++wakeups_));
      WriteSlice(task.pid, task.tid, then, "wakeup", R"("woken")",
                 fmt::format(R"(,"bind_id":{},"flow_in":true)", wakeups_));
    }
  }

  const Profile& profile_;
  const Dictionary& names_;
  const FlameOptions& options_;
  std::map<std::pair<int32_t, int32_t>, Track> tracks_;  // by pid and tid
  Memo<FrameId, std::string> frame_names_;
  std::string out_;
  int32_t last_pid_ = 0;
  int64_t wakeups_ = 0;
};

}  // namespace

std::string WriteTrace(const Profile& profile, const FlameOptions& options) {
  return TraceWriter(profile, options).Write();
}

}  // namespace profd
