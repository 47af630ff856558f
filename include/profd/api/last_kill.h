#pragma once

#include "profd/api/profile_query.h"

namespace profd {

// The memory of the last selected victim of the OOM killer, with a note that names it. The default range is all
// history.
Result<Profile> FetchLastVictim(const FetchProfile& fetch, ProfileQuery query);

}  // namespace profd
