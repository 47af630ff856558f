#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "profd/api/timeline_query.h"
#include "profd/http/message.h"

namespace profd {

struct WebSource {
  FetchProfile fetch;
  std::string title;
  bool has_history = true;  // a recording's timeline, and any part of its range, come from its moments
  std::function<Result<Timeline>(const TimelineQuery&)> timeline;  // of the history
};

inline constexpr std::string_view kWebPagePath = "/";

// The page, its data under /v1/view, and /v1/timeline, /v1/stalls and /v1/why.
bool IsWebPath(std::string_view path);
// All the time that the answer is read from.
TimeRange RangeOfWebRequest(const HttpRequest& request, WallTime now);

// Adds the headers that keep a browser from storing an answer, or from running anything in it but the page.
HttpResponse WithBrowserPolicy(HttpResponse response);

// Answers GET for those paths, and 404 for any other. It blocks on the source and keeps no state.
// The caller has checked the token.
HttpResponse ServeWeb(const HttpRequest& request, const WebSource& source);

// The page holds no data and remembers its token, so a browser that asks without one gets it, with the status 401.
HttpResponse RefuseWithoutToken(const HttpRequest& request, bool has_history, std::string_view advice);

}  // namespace profd
