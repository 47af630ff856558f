// The answer to each path. A failure with the code EINVAL is the client's mistake.
#pragma once

#include <string>

#include "profd/web/web.h"

namespace profd {

Result<std::string> AnswerView(Parameters parameters, const WebSource& source);
Result<std::string> AnswerTimeline(Parameters parameters, const WebSource& source);
Result<std::string> AnswerTracks(Parameters parameters, const WebSource& source);
Result<std::string> AnswerStalls(Parameters parameters, const WebSource& source);
Result<std::string> AnswerWhy(Parameters parameters, const WebSource& source);
// The same two as the page draws them: see lib/flame/page/data.d.ts.
Result<std::string> AnswerPageStalls(Parameters parameters, const WebSource& source);
Result<std::string> AnswerPageWhy(Parameters parameters, const WebSource& source);

template <typename T>
Result<T> ClientsFault(Result<T> parsed) {
  if (!parsed) parsed.error().code = EINVAL;
  return parsed;
}
// A recording's range is all of it by default.
Result<ProfileQuery> ParseWebQuery(Parameters parameters, const WebSource& source);

}  // namespace profd
