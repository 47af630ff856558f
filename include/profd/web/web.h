#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "profd/api/profile_query.h"
#include "profd/http/message.h"

namespace profd {

struct WebSource {
  std::function<Result<Profile>(const ProfileQuery&)> fetch;  // gives the selected profile
  std::string title;
  bool has_history = true;  // the server also answers /v1/timeline
};

inline constexpr std::string_view kWebPagePath = "/";
inline constexpr std::string_view kWebViewPath = "/v1/view";

// Answers GET for those two paths, and 404 for any other. It blocks on `fetch` and keeps no state.
// The caller has checked the token. The page sends the "token" in its own URL back as a bearer token.
HttpResponse ServeWeb(const HttpRequest& request, const WebSource& source);

}  // namespace profd
