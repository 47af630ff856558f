// Memory is a level and not a flow: a range has the value of its end, and two ranges compare without scaling.
#pragma once

#include "profd/query/selection.h"

namespace profd {

constexpr bool IsGauge(TypeChoice type) { return type == TypeChoice::kMemory; }
inline bool IsGauge(const Measure& measure) { return MeasureOf({}, TypeChoice::kMemory) == measure; }

}  // namespace profd
