#pragma once

#include <string>
#include <string_view>

#include "profd/base/clock.h"
#include "profd/base/result.h"

namespace profd {

// "now"; "10m" (ago); "14:05" or "14:05:30" (the latest such local time); "2026-03-01" or "2026-03-01 14:05" (local);
// or RFC 3339.
Result<WallTime> ParseTime(std::string_view text, WallTime now);

// In UTC, with nanoseconds where there are any: ParseTime gives the same time back.
std::string FormatRfc3339(WallTime time);
// By strftime, in the local zone.
std::string FormatLocalTime(WallTime time, const char* format = "%F %T");
// "2026-03-01 14:05:00 to 14:06:00"
std::string FormatTimeRange(const TimeRange& range);

}  // namespace profd
