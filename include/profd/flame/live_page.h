#pragma once

#include <string>

#include "profd/flame/flame.h"

namespace profd {

// The page of FlameHtml with no profile in it: it asks its server for the data. A recording has no history.
std::string LivePage(bool has_history);
// The Content-Security-Policy to serve it with.
std::string LivePagePolicy();

struct PageProfiles {
  const Profile* shown = nullptr;
  const Profile* threads = nullptr;   // for the thread table, if it is wanted
  const Profile* baseline = nullptr;  // for a comparison
  Scaling scaling;                    // of the baseline
};

// The JSON that the page draws: PageData in lib/flame/page/data.d.ts.
std::string PageData(const PageProfiles& profiles, const FlameOptions& options);

}  // namespace profd
