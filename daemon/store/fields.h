// The columns that the model has no list for. Their names are stored: add to them, and never rename.
#pragma once

#include "profd/profile/profile.h"

namespace profd::store {

inline constexpr std::array kFrameFields = {
    MakeLabel<Frame, StringId, &Frame::function>({.name = "function"}),
    MakeLabel<Frame, StringId, &Frame::module>({.name = "module"}),
    MakeLabel<Frame, StringId, &Frame::file>({.name = "file"}),
    MakeLabel<Frame, uint32_t, &Frame::line>({.name = "line"}),
    MakeLabel<Frame, FrameKind, &Frame::kind>({.name = "kind"}),
    MakeLabel<Frame, bool, &Frame::inlined>({.name = "inlined"}),
    MakeLabel<Frame, bool, &Frame::unnamed>({.name = "unnamed"}),
    MakeLabel<Frame, bool, &Frame::runtime>({.name = "runtime"}),
    MakeLabel<Frame, StringId, &Frame::build_id>({.name = "build_id"}),
    MakeLabel<Frame, uint32_t, &Frame::start_line>({.name = "start_line"}),
};

inline constexpr auto kTaskFields = std::to_array<Field<SampleKey, TaskId>>(
    {{"task", &SampleKey::task}, {"cause", &SampleKey::cause}, {"waker", &SampleKey::waker}});

template <typename Visit>
void ForEachTotal(Visit visit) {
  visit("cpu", &ThreadTotals::cpu);
  visit("kernel_cpu", &ThreadTotals::kernel_cpu);
  visit("runnable", &ThreadTotals::runnable);
  visit("blocked", &ThreadTotals::blocked);
  visit("voluntary_switches", &ThreadTotals::voluntary_switches);
  visit("involuntary_switches", &ThreadTotals::involuntary_switches);
  visit("migrations", &ThreadTotals::migrations);
}

// Those of a window's numbers that stand alone.
template <typename Visit>
void ForEachFigure(Visit visit) {
  visit("observed", &ProfileInfo::observed);
  visit("resolution", &ProfileInfo::resolution);
  visit("period", &ProfileInfo::period);
  visit("cpus", &ProfileInfo::cpus);
  visit("samples_lost", &ProfileInfo::samples_lost);
  visit("ids_dropped", &ProfileInfo::ids_dropped);
}

inline constexpr int64_t kEventFieldEnd = int64_t{1} << 62U;  // so that a start and a length can be added

template <typename Visit>
void ForEachEventField(Visit visit) {
  visit("start", &Event::start);
  visit("length", &Event::length);
  visit("value", &Event::value);
  visit("ongoing", &Event::ongoing);
  visit("began_earlier", &Event::began_earlier);
}

inline int64_t NumberOf(int64_t number) { return number; }
inline int64_t NumberOf(Duration time) { return time.count(); }
inline int64_t NumberOf(WallTime time) { return time.time_since_epoch().count(); }

}  // namespace profd::store
