#include "profd/query/moments.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "lib/query/waits.h"
#include "profd/query/stack_edits.h"
#include "profd/query/threads.h"

namespace profd {
namespace {

struct ThreadMoments {
  TaskId task{};
  Duration busy{};
  std::vector<const Event*> moments;
};

// A sample has no length of its own, so it is drawn as long as the time between samples.
TimeRange DrawnRange(const Event& moment, Duration period) {
  if (moment.kind == EventKind::kWait) return {moment.start, moment.end()};
  return {moment.start - period / 2, moment.start + period / 2};
}

// In each cell, the state with most time wins, and then its longest moment.
std::vector<TrackRun> RunsOf(const Profile& profile, const ThreadMoments& thread, const TimeRange& range, size_t count,
                             WaitJudge& judge) {
  struct State {
    double time = 0;
    double longest = 0;
    const Event* moment = nullptr;
  };
  std::vector<std::array<State, kSampleTypes.size()>> cells(count);
  const auto place = [&](WallTime time) {
    return std::clamp(Seconds(time - range.start) / Seconds(range.end - range.start), 0.0, 1.0) *
           static_cast<double>(count);
  };
  for (const Event* moment : thread.moments) {
    const TimeRange drawn = DrawnRange(*moment, SamplePeriod(profile.info));
    const double from = place(drawn.start);
    const double to = place(drawn.end);
    // A wait's edges are measured, and a sample's are not.
    const double trust = moment->kind == EventKind::kWait ? 1 : 0.99;
    for (auto cell = static_cast<size_t>(from); static_cast<double>(cell) < to; ++cell) {
      const auto edge = static_cast<double>(cell);
      const double time = trust * (std::min(to, edge + 1) - std::max(from, edge));
      State& state = cells[cell][Index(profile.events.KeyOf(*moment).type)];
      state.time += time;
      if (time > state.longest) state = {state.time, time, moment};
    }
  }

  std::vector<TrackRun> runs;
  const Event* previous = nullptr;
  TrackRun run;
  for (size_t cell = 0; cell < count; ++cell) {
    const Event* moment = std::ranges::max_element(cells[cell], {}, &State::time)->moment;
    if (moment == nullptr) continue;
    if (std::exchange(previous, moment) != moment) {
      const SampleKey key = profile.events.KeyOf(*moment);
      const Dictionary& names = profile.names;
      run = {.type = key.type, .reason = key.reason, .idle = judge.IsIdle(key)};
      if (key.stack != StackId::kEmpty) run.function = names[names[key.stack][SelfFrame(names, key)]].function;
    }
    const auto what = [](const TrackRun& one) { return std::tuple(one.type, one.reason, one.idle, one.function); };
    if (runs.empty() || runs.back().first + runs.back().count != cell || what(runs.back()) != what(run))
      runs.emplace_back(run).first = cell;
    ++runs.back().count;
  }
  return runs;
}

}  // namespace

bool HasMoments(const Profile& profile) { return std::ranges::any_of(profile.events.entries(), IsMoment); }

int64_t ValueWithin(const Event& moment, const TimeRange& range) {
  if (moment.length == Duration{}) return range.start <= moment.start && moment.start < range.end ? moment.value : 0;
  const Duration inside = std::min(moment.end(), range.end) - std::max(moment.start, range.start);
  return std::llround(static_cast<double>(moment.value) * std::max(0.0, Seconds(inside) / Seconds(moment.length)));
}

Duration SamplePeriod(const ProfileInfo& info) {
  return info.measure == Measure{} && info.period > 0 ? Duration(info.period) : std::chrono::milliseconds(1);
}

Profile CutToRange(const Profile& recording, TimeRange range) {
  range = {std::max(range.start, recording.info.range.start), std::min(range.end, recording.info.range.end)};
  Profile part;
  part.info = recording.info;
  part.info.range = range;
  part.info.observed = part.info.resolution = range.end - range.start;
  part.info.notes.emplace("This is a part of a recording. Its figures are estimated from the samples and waits in it.");
  Importer import(recording.names, part.names);
  for (const Event& event : recording.events.list()) {
    if (event.start >= range.end || event.end() < range.start) continue;
    part.events.Copy(recording.events, event, [&](const SampleKey& key) { return Import(key, import); });
    const int64_t value = IsMoment(event) ? ValueWithin(event, range) : 0;
    if (value == 0) continue;
    const SampleKey key = Import(recording.events.KeyOf(event), import);
    part.Add(key, {.samples = 1, .value = value});
    part.AddThread(key.task, TotalsOf(key.type, value));
  }
  return part;
}

Tracks TracksOf(const Profile& selected, const TimeRange& range, size_t cells, size_t most_threads) {
  WaitJudge judge(selected.names);
  std::map<std::pair<int32_t, int32_t>, ThreadMoments> by_id;
  TimeRange extent{WallTime::max(), WallTime::min()};
  for (const Event& event : selected.events.list()) {
    if (!IsMoment(event)) continue;
    extent = {std::min(extent.start, event.start), std::max(extent.end, event.end())};
    const TimeRange drawn = DrawnRange(event, SamplePeriod(selected.info));
    if (drawn.end <= range.start || drawn.start >= range.end) continue;
    const SampleKey key = selected.events.KeyOf(event);
    ThreadMoments& thread = by_id[{selected.names[key.task].pid, selected.names[key.task].tid}];
    thread.task = key.task;
    thread.moments.push_back(&event);
    if (!judge.IsIdle(key)) thread.busy += std::min(drawn.end, range.end) - std::max(drawn.start, range.start);
  }
  Tracks tracks{.range = {std::max(range.start, extent.start), std::min(range.end, extent.end)}};
  if (tracks.range.end <= tracks.range.start) return {};

  std::vector<const ThreadMoments*> threads;
  threads.reserve(by_id.size());
  for (const auto& [id, thread] : by_id) threads.push_back(&thread);
  std::ranges::stable_sort(threads, std::greater(), &ThreadMoments::busy);
  tracks.left_out = threads.size() - std::min(threads.size(), most_threads);
  threads.resize(threads.size() - tracks.left_out);
  std::map<int32_t, size_t> rank_of_pid;
  for (const ThreadMoments* thread : threads) {
    rank_of_pid.try_emplace(selected.names[thread->task].pid, rank_of_pid.size());
    tracks.tracks.push_back({thread->task, RunsOf(selected, *thread, tracks.range, cells, judge)});
  }
  std::ranges::sort(tracks.tracks, {}, [&](const Track& track) {
    const Task task = selected.names[track.task];
    return std::tuple(task.kind != TaskKind::kUser, rank_of_pid[task.pid], task.tid);
  });
  return tracks;
}

}  // namespace profd
