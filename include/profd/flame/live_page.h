#pragma once

#include <string>
#include <string_view>

#include "profd/api/profile_query.h"
#include "profd/flame/flame.h"

namespace profd {

// The page of WriteFlameHtml with no profile in it: it asks its server for the data. A recording has no history.
std::string LivePage(bool has_history);
// The Content-Security-Policy to serve it with.
std::string LivePagePolicy();

struct PageProfiles {
  const Profile* shown = nullptr;
  const Profile* threads = nullptr;   // for the thread table, if it is wanted
  const Profile* baseline = nullptr;  // for a comparison
  const Profile* threads_before = nullptr;
  Scaling scaling;  // of the baseline
};

// Asks for the thread table of the windows that the answer to `query` has covered.
ProfileQuery ThreadTableQuery(ProfileQuery query, const ProfileInfo& covered);

// A message as the page shows it: printable, with the page's controls in place of flags, and with each local time as
// "<date UNIX_MS>" or "<clock UNIX_MS>", for the browser to put in its own zone. A clock time is not after `latest`.
std::string PageWords(std::string_view message, WallTime latest);

// The JSON that the page draws: PageData in lib/flame/page/data.d.ts.
Result<> WritePageData(const PageProfiles& profiles, const FlameOptions& options, const WritePiece& write);
std::string PageData(const PageProfiles& profiles, const FlameOptions& options);

}  // namespace profd
