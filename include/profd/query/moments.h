// Each sample and wait at its own time, which recordings and the latest windows have.
#pragma once

#include <string>
#include <vector>

#include "profd/profile/profile.h"

namespace profd {

inline bool IsMoment(const Event& event) { return event.kind == EventKind::kSample || event.kind == EventKind::kWait; }
bool HasMoments(const Profile& profile);
// The part of a moment's value that falls in a range.
int64_t ValueWithin(const Event& moment, const TimeRange& range);
// Of CPU time between samples; a nominal one where they count events.
Duration SamplePeriod(const ProfileInfo& info);

// A part of a recording that has moments. Its samples and totals are estimated from them, and a note says so.
Profile CutToRange(const Profile& recording, TimeRange range);

// Cells in a row in which a thread did mostly one thing.
struct TrackRun {
  size_t first = 0;
  size_t count = 0;
  SampleType type = SampleType::kCpu;
  WaitReason reason = WaitReason::kNone;
  bool idle = false;
  StringId function{};
};

struct Track {
  TaskId task{};  // as it was last named
  std::vector<TrackRun> runs;
};

struct Tracks {
  TimeRange range;            // the part of what was asked that has moments, in cells of equal length
  std::vector<Track> tracks;  // programs before the kernel, and the process of the busiest thread first
  size_t left_out = 0;        // the least busy threads
};

Tracks TracksOf(const Profile& selected, const TimeRange& range, size_t cells, size_t most_threads);

}  // namespace profd
