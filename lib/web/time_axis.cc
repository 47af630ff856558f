// What has a time axis: the timeline, and a track for each thread.

#include <algorithm>
#include <map>

#include "lib/web/answers.h"
#include "lib/web/json.h"
#include "profd/query/grouping.h"
#include "profd/query/moments.h"

namespace profd {
namespace {

constexpr size_t kTrackCells = 1200;
constexpr size_t kMostTracks = 100;
// The daemon has no older moments, so it need not read further back.
constexpr Duration kMomentsKept = std::chrono::seconds(90);

Result<Timeline> TimelineOfRecording(const TimelineQuery& query, const FetchProfile& fetch) {
  ProfileQuery moments = query.profile;
  moments.selection = ForTimeline(moments.selection);
  moments.selection.events = kMoments;
  const Result<Profile> selected = fetch(moments);
  PROFD_TRY(selected);
  return ClientsFault(TimelineBuilder::OfRecording(*selected, query.profile.selection, query.timeline));
}

}  // namespace

Result<std::string> AnswerTimeline(Parameters parameters, const WebSource& source) {
  const Result<TimelineQuery> query = ClientsFault(ParseTimelineQuery(std::move(parameters), WallNow()));
  PROFD_TRY(query);
  const Result<Timeline> timeline =
      source.has_history ? source.timeline(*query) : TimelineOfRecording(*query, source.fetch);
  PROFD_TRY(timeline);
  return TimelineToJson(*timeline);
}

Result<std::string> AnswerTracks(Parameters parameters, const WebSource& source) {
  Result<ProfileQuery> query = ParseWebQuery(std::move(parameters), source);
  PROFD_TRY(query);
  const WallTime until = query->until.value_or(WallNow());
  if (source.has_history) query->since = std::max(query->since, until - kMomentsKept);
  query->selection.type = TypeChoice::kWall;
  query->selection.with_samples = false;
  query->selection.events = kMoments;
  const Result<Profile> selected = source.fetch(*query);
  PROFD_TRY(selected);
  const Dictionary& names = selected->names;
  const Tracks tracks = TracksOf(*selected, {query->since, until}, kTrackCells, kMostTracks);

  std::map<std::tuple<SampleType, WaitReason, bool, StringId>, size_t> places;
  Json states = Json::array();
  Json rows = Json::array();
  for (const Track& track : tracks.tracks) {
    std::vector<size_t> runs;
    for (const TrackRun& run : track.runs) {
      const auto [entry, added] = places.try_emplace({run.type, run.reason, run.idle, run.function}, places.size());
      if (added) {
        states.push_back({{"type", NameOf(run.type)},
                          {"reason", NameOf(run.reason)},
                          {"idle", run.idle},
                          {"function", Printable(names[run.function])}});
      }
      runs.insert(runs.end(), {run.first, run.count, entry->second});
    }
    const Task task = names[track.task];
    rows.push_back({{"pid", task.pid},
                    {"tid", task.tid},
                    {"process", Printable(CommandOf(names, task))},
                    {"thread", Printable(names.ThreadLabel(track.task))},
                    {"runs", runs}});
  }
  const bool thinned = std::ranges::count(selected->events.entries(), EventKind::kMomentsThinned, &Event::kind) != 0;
  return Json{{"start_ms", UnixMs(tracks.range.start)},
              {"end_ms", UnixMs(tracks.range.end)},
              {"cells", kTrackCells},
              {"states", std::move(states)},
              {"tracks", std::move(rows)},
              {"left_out", tracks.left_out},
              {"thinned", thinned}}
      .dump();
}

}  // namespace profd
