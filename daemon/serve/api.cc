#include "daemon/serve/api.h"

#include <malloc.h>

#include <boost/algorithm/string/predicate.hpp>

#include "daemon/budget/allocator.h"
#include "daemon/serve/requests.h"
#include "profd/api/reports.h"
#include "profd/base/host.h"
#include "profd/format/pprof.h"
#include "profd/web/web.h"

namespace profd::serve {
namespace {

constexpr size_t kMaxWaitingRequests = 256;
constexpr Duration kLongQuery = std::chrono::minutes(30);

HttpResponse JsonResponse(std::string json) { return {.content_type = "application/json", .body = std::move(json)}; }

HttpResponse QueryError(const Error& error) { return HttpError(error.code == EINVAL ? 400 : 500, error.message); }

HttpResponse Acknowledge(const Result<>& outcome) {
  return outcome ? HttpResponse{.body = "ok\n"} : HttpError(409, outcome.error().message);
}

TimeRange AskedRange(const ProfileQuery& query, WallTime now) {
  if (query.since == WallTime() && !query.until) return {query.since, WallTime::max()};
  return {query.since, std::min(query.until.value_or(now), now)};
}

}  // namespace

std::span<const Api::Route> Api::Routes() {
  static constexpr auto kRoutes = std::to_array<Route>({
      {"GET", "/healthz", Access::kAnyone, &Api::Healthz},
      {"GET", "/metrics", Access::kAnyone, &Api::Metrics},
      {"GET", "/v1/status", Access::kReader, &Api::GetStatus},
      {"GET", "/v1/profile", Access::kReader, &Api::GetProfile},
      {"GET", "/v1/top", Access::kReader, &Api::GetTop},
      {"GET", kWebPagePath, Access::kReader, &Api::Web},  // stands for all of IsWebPath
      {"GET", "/debug/pprof/profile", Access::kReader, &Api::ScrapeCpu},
      {"GET", "/debug/pprof/offcpu", Access::kReader, &Api::ScrapeOffCpu},
      {"GET", "/debug/pprof/delta_block", Access::kReader, &Api::ScrapeBlock},
      {"GET", "/debug/pprof/memory", Access::kReader, &Api::ScrapeMemory},
      {"POST", "/v1/pause", Access::kRoot, &Api::Pause},
      {"POST", "/v1/resume", Access::kRoot, &Api::Resume},
      {"POST", "/v1/burst", Access::kRoot, &Api::StartBurst},
  });
  return kRoutes;
}

void Api::SetToken(std::string token) {
  const std::lock_guard lock(mutex_);
  token_ = std::move(token);
}

void Api::Handle(const HttpRequest& request, const std::shared_ptr<HttpReply>& reply) {
  const auto route = std::ranges::find(Routes(), IsWebPath(request.path) ? kWebPagePath : request.path, &Route::path);
  if (route == Routes().end()) return reply->Send(HttpError(404, "no such page; try /metrics or /healthz"));
  if (request.method != route->method) {
    HttpResponse response = HttpError(405, fmt::format("{} takes only {}", request.path, route->method));
    response.headers["Allow"] = route->method;
    return reply->Send(std::move(response));
  }
  Result<Parameters> parameters = DecodeParameters(request.query);
  if (!parameters) return reply->Send(HttpError(400, parameters.error().message));
  std::string token = TakeParameter(*parameters, "token").value_or("");
  std::ranges::replace(token, ' ', '+');  // a token has no spaces, so this was a + that was pasted as it is
  if (std::optional<HttpResponse> refusal = Refusal(route->access, request, token)) {
    return reply->Send(std::move(*refusal));
  }
  const Result<> accepted = (this->*route->serve)({request, std::move(*parameters), reply});
  if (!accepted) reply->Send(HttpError(400, accepted.error().message));
}

std::optional<HttpResponse> Api::Refusal(Access access, const HttpRequest& request, std::string_view url_token) const {
  if (access == Access::kRoot && request.peer_uid != 0U) {
    return HttpError(403, "only root may change what is collected, and only through the socket; use sudo");
  }
  if (access != Access::kReader || request.peer_uid) return std::nullopt;  // the socket's mode has let them in

  const std::lock_guard lock(mutex_);
  if (token_.empty()) return HttpError(403, "this port serves only /metrics and /healthz until http.token_file is set");
  constexpr std::string_view kBearer = "Bearer ";
  const std::string_view header = request.Header("authorization");
  if (TokensMatch(boost::istarts_with(header, kBearer) ? header.substr(kBearer.size()) : url_token, token_)) {
    return std::nullopt;
  }
  return RefuseWithoutToken(request, true,
                            "send the token of http.token_file as 'Authorization: Bearer TOKEN' or ?token=TOKEN");
}

void Api::Enqueue(Worker& worker, const std::shared_ptr<HttpReply>& reply, Work work) {
  if (worker.waiting() >= kMaxWaitingRequests) return reply->Send(HttpError(503, "too many requests; try again later"));
  worker.Post([&worker, reply, work = std::move(work)] {
    if (!reply->Abandoned()) reply->Send(work());
    if (worker.waiting() == 0) malloc_trim(0);  // the allocator would keep a large query's memory
  });
}

void Api::EnqueueQuery(const TimeRange& range, const std::shared_ptr<HttpReply>& reply, const Work& query) {
  const WallTime now = WallNow();
  const bool is_long = history_.Extent(range) > kLongQuery;
  Worker& worker = is_long ? long_queries_ : short_queries_;
  const Work work = [this, is_long, query] {
    std::optional<budget::AllocatorSlack> slack;
    if (is_long && !history_.near_memory_limit()) slack.emplace();
    return query();
  };
  // A time that is yet to come shows that the clock has been set back.
  const WallTime collected = feed_.collected_until();
  if (range.end <= collected && collected <= now) return Enqueue(worker, reply, work);
  feed_.WhenCurrent([&worker, reply, work] { Enqueue(worker, reply, work); });
}

history::Question Api::QuestionOf(const ProfileQuery& query, const Call& call) {
  return {AskedRange(query, call.received), query.selection, [&] { return call.reply->Abandoned(); }};
}

Result<Profile> Api::Query(const ProfileQuery& query, const Call& call) {
  return history_.Query(QuestionOf(query, call), query.with_stacks);
}

Result<> Api::Healthz(const Call& call) {
  call.reply->Send(collector_.Alive() ? HttpResponse{.body = "ok\n"} : HttpError(503, "the collector is stuck"));
  return {};
}

Result<> Api::Metrics(const Call& call) {
  feed_.SendMetrics(call.reply);
  return {};
}

Result<> Api::GetStatus(const Call& call) {
  feed_.GetStatus([reply = call.reply](const Status& status) { reply->Send(JsonResponse(StatusToJson(status))); });
  return {};
}

Result<> Api::GetProfile(const Call& call) {
  const Result<ProfileQuery> query = ParseProfileQuery(call.parameters, call.received);
  PROFD_TRY(query);
  const auto answer = [this, call, query = *query] {
    EnqueueQuery(AskedRange(query, call.received), call.reply, [this, call, query] {
      const Result<Profile> profile = Query(query, call);
      return profile ? PprofResponse(WritePprof(*profile)) : QueryError(profile.error());
    });
  };
  if (!query->final) {
    answer();
    return {};
  }
  if (!is_private_) return Fail("final=1 stops collection, so it is only for a private daemon");
  control_.Post([this, answer] {
    collector_.Pause();
    answer();
  });
  return {};
}

Result<> Api::GetTop(const Call& call) {
  const Result<TopQuery> query = ParseTopQuery(call.parameters, call.received);
  PROFD_TRY(query);
  EnqueueQuery(AskedRange(query->profile, call.received), call.reply, [this, call, query = *query] {
    const Result<Top> top = history_.QueryTop(QuestionOf(query.profile, call), query.top);
    return top ? JsonResponse(TopToJson(*top, query.top)) : QueryError(top.error());
  });
  return {};
}

Result<Timeline> Api::QueryTimeline(const TimelineQuery& query, const Call& call) {
  const history::Question question = QuestionOf(query.profile, call);
  Result<Timeline> timeline = query.plain ? history_.PlainTimeline(question.range, query.timeline.points)
                                          : history_.QueryTimeline(question, query.timeline);
  if (timeline) timeline->cpus = collector_.health().cpus;
  return timeline;
}

Result<> Api::Web(const Call& call) {
  EnqueueQuery(RangeOfWebRequest(call.request, call.received), call.reply, [this, call] {
    return ServeWeb(call.request, {.fetch = [&](const ProfileQuery& asked) { return Query(asked, call); },
                                   .title = HostName(),
                                   .timeline = [&](const TimelineQuery& asked) { return QueryTimeline(asked, call); }});
  });
  return {};
}

Result<> Api::Scrape(const Call& call, TypeChoice type, bool well_known_types) {
  const Result<ScrapeRequest> asked = ParseScrape(call.parameters, type);
  PROFD_TRY(asked);
  Result<Selector> selector = Selector::Create(asked->selection);
  PROFD_TRY(selector);
  feed_.Capture(std::move(*selector), {.type = asked->selection.type, .well_known_types = well_known_types},
                asked->length, call.reply);
  return {};
}

Result<> Api::Pause(const Call& call) {
  Enqueue(control_, call.reply, [this] {
    collector_.Pause();
    return Acknowledge({});
  });
  return {};
}

Result<> Api::Resume(const Call& call) {
  Enqueue(control_, call.reply, [this] { return Acknowledge(collector_.Resume()); });
  return {};
}

Result<> Api::StartBurst(const Call& call) {
  const Result<collect::Burst> burst = ParseBurst(call.parameters);
  PROFD_TRY(burst);
  Enqueue(control_, call.reply, [this, burst = *burst] { return Acknowledge(collector_.StartBurst(burst)); });
  return {};
}

}  // namespace profd::serve
