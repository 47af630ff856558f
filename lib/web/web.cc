#include "profd/web/web.h"

#include <algorithm>

#include "lib/web/answers.h"
#include "profd/base/calendar.h"
#include "profd/flame/live_page.h"
#include "profd/query/moments.h"

namespace profd {
namespace {

constexpr std::string_view kPageData = "/v1/view";

struct WebRoute {
  std::string_view path;
  Result<std::string> (*answer)(Parameters, const WebSource&);
};
constexpr auto kWebRoutes = std::to_array<WebRoute>({
    {"/v1/timeline", AnswerTimeline},
    {"/v1/stalls", AnswerStalls},
    {"/v1/why", AnswerWhy},
    {"/v1/view", AnswerView},
    {"/v1/view/timeline", AnswerTimeline},
    {"/v1/view/tracks", AnswerTracks},
    {"/v1/view/stalls", AnswerPageStalls},
    {"/v1/view/why", AnswerPageWhy},
});

Result<Profile> FetchPartOfRecording(const FetchProfile& fetch, const ProfileQuery& query) {
  if (query.since == WallTime() && !query.until) return fetch(query);
  const Result<Profile> whole = fetch({.selection = Everything(), .since = query.since, .until = query.until});
  PROFD_TRY(whole);
  const TimeRange asked{query.since, query.until.value_or(WallTime::max())};
  const bool is_part = asked.start > whole->info.range.start || asked.end < whole->info.range.end;
  // Memory is known only at the end.
  if (!is_part || !HasMoments(*whole) || query.selection.type == TypeChoice::kMemory)
    return Select(*whole, query.selection);
  return Select(CutToRange(*whole, asked), query.selection);
}

HttpResponse RouteWeb(const HttpRequest& request, WebSource source) {
  if (request.path == kWebPagePath) {
    return {.content_type = "text/html; charset=utf-8", .body = LivePage(source.has_history)};
  }
  const auto* route = std::ranges::find(kWebRoutes, request.path, &WebRoute::path);
  if (route == kWebRoutes.end()) return HttpError(404, "no such page: the web view is at /");
  Result<Parameters> parameters = DecodeParameters(request.query);
  if (!parameters) return HttpError(400, parameters.error().message);
  TakeParameter(*parameters, "token");
  if (TakeParameter(*parameters, "final")) return HttpError(400, "unknown parameter 'final'");

  if (!source.has_history) source.fetch = std::bind_front(FetchPartOfRecording, source.fetch);
  Result<std::string> json = route->answer(std::move(*parameters), source);
  if (json) return {.content_type = "application/json", .body = std::move(*json)};
  const auto& [message, code] = json.error();
  return HttpError(code == EINVAL ? 400 : 500,
                   request.path.starts_with(kPageData) ? PageWords(message, WallNow()) : message);
}

}  // namespace

Result<ProfileQuery> ParseWebQuery(Parameters parameters, const WebSource& source) {
  const bool has_since = std::ranges::count(parameters, "since", &Parameters::value_type::first) != 0;
  if (!has_since && !source.has_history) parameters.emplace_back("since", "start");
  Result<ProfileQuery> query = ClientsFault(ParseProfileQuery(parameters, WallNow()));
  PROFD_TRY(query);
  PROFD_TRY(ClientsFault(Selector::Create(query->selection)));
  query->since_is_default = !has_since;
  return query;
}

bool IsWebPath(std::string_view path) {
  return path == kWebPagePath || std::ranges::count(kWebRoutes, path, &WebRoute::path) != 0;
}

TimeRange RangeOfWebRequest(const HttpRequest& request, WallTime now) {
  Parameters parameters = DecodeParameters(request.query).value_or(Parameters());
  const auto time = [&](std::string_view name, WallTime fallback) {
    const std::optional<std::string> text = TakeParameter(parameters, name);
    return text == "start" ? WallTime() : ParseTime(text.value_or(""), now).value_or(fallback);
  };
  const WallTime until = std::min(time("until", now), now);
  const WallTime since = time("since", request.path.ends_with("/timeline") ? WallTime() : until - kDefaultQueryLength);
  return {std::min(since, time("baseline-since", since)), std::clamp(time("baseline-until", until), until, now)};
}

HttpResponse WithBrowserPolicy(HttpResponse response) {
  response.headers["Content-Security-Policy"] = LivePagePolicy();
  response.headers["Cache-Control"] = "no-store";
  response.headers["Referrer-Policy"] = "no-referrer";
  response.headers["X-Content-Type-Options"] = "nosniff";
  return response;
}

HttpResponse ServeWeb(const HttpRequest& request, const WebSource& source) {
  return WithBrowserPolicy(RouteWeb(request, source));
}

HttpResponse RefuseWithoutToken(const HttpRequest& request, bool has_history, std::string_view advice) {
  HttpResponse response = HttpError(401, advice);
  if (request.path == kWebPagePath && request.Header("accept").find("text/html") != std::string_view::npos) {
    response = ServeWeb(request, {.has_history = has_history});
    response.status = 401;
  }
  response.headers["WWW-Authenticate"] = "Bearer";
  return response;
}

}  // namespace profd
