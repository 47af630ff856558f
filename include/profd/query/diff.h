#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "profd/base/result.h"
#include "profd/profile/profile.h"
#include "profd/query/top.h"

namespace profd {

// What to multiply the baseline's values by, so that they compare with those of the other profile.
struct Scaling {
  double factor = 1;
  std::string explanation;  // a sentence for the user
};

// By the time observed, or to equal totals where a file does not say how long it is. Fails for unlike measures.
Result<Scaling> ScaleBaseline(const Profile& before, const Profile& after, TypeChoice type);

// Rounded, and capped so that it cannot overflow.
int64_t Scaled(int64_t value, double factor);

// The values from before are scaled.
struct DiffRow {
  std::string name;
  int64_t self_before = 0;
  int64_t self_after = 0;
  int64_t total_before = 0;
  int64_t total_after = 0;
};

// The largest change of self first, up or down.
std::vector<DiffRow> ComputeDiff(const Profile& before, const Profile& after, GroupKey key, double factor);

}  // namespace profd
