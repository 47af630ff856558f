#pragma once

#include <algorithm>
#include <cstdint>

#include "profd/base/clock.h"
#include "profd/base/result.h"

namespace profd {

// Makes sure that the values in a file can be added up in any way without overflow.
class ValueBudget {
 public:
  // Leaves room for rounding.
  static constexpr int64_t kMost = INT64_MAX - (int64_t{1} << 32);

  // Counts `value` times `scale`.
  Result<> Spend(int64_t value, int64_t scale = 1) {
    if (value < 0) return Fail("it holds negative values, as a difference does: give the two profiles to profctl diff");
    if (value > left_ / scale) return Fail("its values add up to more than 63 bits can hold: select less");
    left_ -= value * scale;
    return {};
  }

 private:
  int64_t left_ = kMost;
};

// Nanoseconds since the epoch, from a file, kept where differences cannot overflow.
inline WallTime AsTime(int64_t nanoseconds) { return WallTime(Duration(std::max<int64_t>(nanoseconds, 0))); }

}  // namespace profd
