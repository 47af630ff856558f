// What a selection used, point by point in time.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "profd/base/url.h"
#include "profd/query/breakdown.h"
#include "profd/query/selection.h"

namespace profd {

// Times are in nanoseconds, of which a week of a large machine has more than 63 bits.
struct Usage {
  double cpu = 0;
  double kernel = 0;   // the part of `cpu` in the kernel
  double kthread = 0;  // the part of that outside user threads
  double runnable = 0;
  double blocked = 0;
  double idle = 0;    // the part of `blocked` in which threads were waiting for work
  double memory = 0;  // in bytes, at the end
  double value = 0;   // of the selection's type, in the timeline's measure
  Usage& operator+=(const Usage& other);
};

struct TimelinePoint {
  TimeRange range;
  Duration observed{};
  Usage usage;
};

struct Series {
  std::string name;
  Parameters selectors;  // that pick it out
  Usage total;
  std::map<size_t, Usage> points;  // by their place in the timeline; none where it used nothing
};

struct Timeline {
  int cpus = 0;
  std::optional<Measure> measure;  // none if the samples were not read: points then have only CPU and runnable time
  std::vector<TimelinePoint> points;
  std::vector<Series> series;  // the largest first
  size_t series_left_out = 0;
  std::set<std::string> notes;
};

struct TimelineRequest {
  size_t points = 300;  // at most
  std::optional<Breakdown> by;
  size_t rows = 20;  // of series
};

// What to select for a timeline, which has every type whichever the user chose.
Selection ForTimeline(Selection selection);

// Sums profiles that ForTimeline(selection) has selected, and keeps none of their stacks.
class TimelineBuilder {
 public:
  // Points begin at `starts`, which are in order. Past `most_bytes`, the lightest series are given up.
  TimelineBuilder(Selection selection, TimelineRequest request, std::vector<WallTime> starts, size_t most_bytes);

  bool NeedsStacks() const;
  size_t PointOf(WallTime time) const;
  // Oldest first, and each within one point.
  void Add(const Profile& selected);
  Result<Timeline> Finish();

  // A recording's points come from its moments. Without any, it is one point.
  static Result<Timeline> OfRecording(const Profile& selected, const Selection& selection,
                                      const TimelineRequest& request);

 private:
  struct Tally {
    Series series;
    Group group;
    std::set<std::string> units;  // that a command ran in
  };
  class Pass;

  double Weight(const Tally& tally) const;
  void ForgetGauges(size_t point);
  void DropLightSeries();
  Parameters SelectorsOf(const Tally& tally) const;

  Selection selection_;
  TimelineRequest request_;
  std::vector<WallTime> starts_;
  size_t most_entries_;
  ProfileInfo info_;
  Timeline timeline_;
  std::map<std::string, Tally> tallies_;
  // By the hash of a label and its value: the bits of kServiceKeys by which tasks that have it were filed instead.
  boost::unordered_flat_map<size_t, uint32_t> filed_elsewhere_;
};

}  // namespace profd
