#pragma once

#include <chrono>

namespace profd {

using Duration = std::chrono::nanoseconds;
// CLOCK_MONOTONIC, which BPF and perf records use too.
using MonoTime = std::chrono::steady_clock::time_point;
using WallTime = std::chrono::system_clock::time_point;

inline MonoTime MonoNow() { return std::chrono::steady_clock::now(); }
inline WallTime WallNow() { return std::chrono::system_clock::now(); }
inline double Seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

struct TimeRange {
  WallTime start;
  WallTime end;
  bool operator==(const TimeRange&) const = default;
};

}  // namespace profd
