#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "profd/base/result.h"
#include "profd/query/top.h"

namespace profd {

// What to multiply the baseline's values by, so that they compare with those of the other profile.
struct Scaling {
  double factor = 1;
  std::string explanation;  // a sentence for the user
};

// By the time observed, or to equal totals where a file does not say how long it is. Fails for unlike measures.
Result<Scaling> ScaleBaseline(const Top& before, const Top& after);
// For comparing values as they are.
Result<Scaling> NoScaling(const Top& before, const Top& after);

// Rounded, and capped so that it cannot overflow.
int64_t Scaled(int64_t value, double factor);

// The files whose offsets cannot be compared, since the two tables by function may have them from different builds.
std::vector<std::string> RebuiltFiles(const Top& before, const Top& after);
std::string RebuiltNote(const std::vector<std::string>& files);
// Makes two selected profiles fit to be drawn as one.
Result<Scaling> PrepareToCompare(Profile& before, Profile& after, const Selection& selection);

// The values from before are scaled.
struct DiffRow {
  std::string name;
  int64_t self_before = 0;
  int64_t self_after = 0;
  int64_t total_before = 0;
  int64_t total_after = 0;
  int64_t samples = 0;  // of both sides
  int64_t error = 0;    // one standard error of the change
  bool within_noise = false;
};

// Changes beyond the noise first, and among them the largest change of self, up or down.
std::vector<DiffRow> ComputeDiff(const Top& before, const Top& after, GroupKey key, double factor);

}  // namespace profd
