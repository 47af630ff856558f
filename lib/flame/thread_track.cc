#include "lib/flame/thread_track.h"

#include <algorithm>

namespace profd::trace {
namespace {

// A wait has its own times. A sample covers the time that it stands for, as far as its neighbours leave room.
std::vector<TimeRange> RangesOf(const Profile& profile, std::span<const Event* const> moments) {
  std::vector<TimeRange> ranges;
  for (size_t place = 0; place < moments.size(); ++place) {
    const Event& moment = *moments[place];
    const Event* next = place + 1 < moments.size() ? moments[place + 1] : nullptr;
    const WallTime earliest = ranges.empty() ? WallTime() : ranges.back().end;
    TimeRange range{moment.start, moment.end()};
    if (moment.kind == EventKind::kSample) {
      const Duration stands_for(profile.events.KeyOf(moment).type == SampleType::kCpu ? moment.value : 0);
      const Duration reach = std::max(stands_for, Duration(profile.info.period));
      range = {moment.start - stands_for / 2, moment.start + stands_for / 2};
      // The timer is not even, so neighbours that are about a period apart meet.
      if (moment.start - earliest < reach) range.start = earliest;
      if (next != nullptr && next->kind == EventKind::kWait && next->start - moment.start < reach)
        range.end = next->start;
      if (next != nullptr && next->kind == EventKind::kSample && next->start - moment.start < 2 * reach) {
        range.end = moment.start + (next->start - moment.start) / 2;
      }
    }
    range.start = std::max(range.start, earliest);
    range.end = std::max(range.start, next == nullptr ? range.end : std::min(range.end, next->start));
    ranges.push_back(range);
  }
  return ranges;
}

}  // namespace

std::vector<Slice> SlicesOf(const Profile& profile, std::vector<const Event*> moments, bool lines) {
  const Dictionary& names = profile.names;
  const auto same = [&](const Slice& a, const Slice& b) {
    if (a.frame == FrameId::kNone) return a.type == b.type && a.reason == b.reason;
    return names[a.frame].function == names[b.frame].function && (!lines || names[a.frame].line == names[b.frame].line);
  };
  std::ranges::stable_sort(moments, {}, &Event::start);
  const std::vector<TimeRange> ranges = RangesOf(profile, moments);
  std::vector<Slice> slices;
  std::vector<size_t> open;  // outermost first
  for (size_t place = 0; place < moments.size(); ++place) {
    const TimeRange range = ranges[place];
    if (range.start == range.end) continue;
    // Windows reckon the wall clock's time a little differently.
    if (!open.empty() && range.start - slices[open[0]].range.end > std::chrono::microseconds(10)) open.clear();
    const SampleKey key = profile.events.KeyOf(*moments[place]);
    const std::span<const FrameId> frames = names[key.stack];
    for (size_t depth = 0; depth <= frames.size(); ++depth) {
      const Slice slice{range, depth == 0 ? FrameId::kNone : frames[frames.size() - depth], key.type, key.reason};
      if (depth < open.size() && same(slices[open[depth]], slice)) {
        slices[open[depth]].range.end = range.end;
        continue;
      }
      open.resize(depth);
      open.push_back(slices.size());
      slices.push_back(slice);
    }
    open.resize(frames.size() + 1);
  }
  return slices;
}

}  // namespace profd::trace
