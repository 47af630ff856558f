// GET /v1/timeline
#pragma once

#include <string>

#include "profd/api/parameters.h"
#include "profd/api/profile_query.h"
#include "profd/query/timeline.h"

namespace profd {

struct TimelineQuery {
  ProfileQuery profile;
  TimelineRequest timeline;
  bool plain = true;  // it names no selector, type or series, so the heads of the stored windows answer it
};

Result<TimelineQuery> ParseTimelineQuery(Parameters parameters, WallTime now);
std::string TimelineToJson(const Timeline& timeline);

}  // namespace profd
