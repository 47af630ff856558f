#pragma once

#include <string>

#include "profd/profile/profile.h"

namespace profd {

// Each takes a profile that is already selected, and draws the stack lines of folded output.
struct FlameOptions {
  std::string title;  // what was selected, in words; the time and the totals are added
  bool threads = false;
  bool lines = false;
  bool wakers = false;
  bool count_samples = false;
};

std::string FlameSvg(const Profile& profile, const FlameOptions& options);
std::string FlameSpeedscope(const Profile& profile, const FlameOptions& options);

// One file that needs no network.
std::string FlameHtml(const Profile& profile, const FlameOptions& options);

// Red where `after` spends more than `before`, blue where less. Normalised for length as the diff table is.
std::string FlameDiffHtml(const Profile& before, const Profile& after, const FlameOptions& options);

}  // namespace profd
