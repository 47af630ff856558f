#pragma once

#include <optional>
#include <string>

#include "profd/base/pieces.h"
#include "profd/profile/profile.h"
#include "profd/query/breakdown.h"
#include "profd/query/diff.h"
#include "profd/query/selection.h"

namespace profd {

// Each format takes a profile that is already selected, and draws the stack lines of folded output.
struct FlameOptions {
  std::string title;    // what was profiled: a command or a file's name. May be empty
  Selection selection;  // how the profile was selected, for the heading, the unit and the notes
  bool threads = false;
  bool lines = false;
  bool wakers = false;
  bool count_samples = false;
  std::optional<Breakdown> by;            // the first row. With none it is the process's name, as in folded output
  const Profile* thread_table = nullptr;  // for the page: selected by ForThreads, so that it has the reasons for waits
};

std::string FlameSvg(const Profile& profile, const FlameOptions& options);
std::string FlameSpeedscope(const Profile& profile, const FlameOptions& options);

// One file that needs no network.
Result<> WriteFlameHtml(const Profile& profile, const FlameOptions& options, const WritePiece& write);

// Red where `after` spends more than the scaled `before`, and blue where less.
std::string FlameDiffHtml(const Profile& before, const Profile& after, const Scaling& scaling,
                          const FlameOptions& options);

}  // namespace profd
