#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "daemon/serve/feed.h"
#include "profd/api/timeline_query.h"
#include "profd/http/server.h"

namespace profd::serve {

// The endpoints of docs/api.md, for the control socket and the TCP port alike. Handle never blocks.
class Api {
 public:
  Api(collect::Collector& collector, Feed& feed, history::History& history, bool is_private)
      : collector_(collector), feed_(feed), history_(history), is_private_(is_private) {}

  // With none, the TCP port serves only the metrics and the health check.
  void SetToken(std::string token);
  void Handle(const HttpRequest& request, const std::shared_ptr<HttpReply>& reply);

 private:
  enum class Access : uint8_t { kAnyone, kReader, kRoot };
  struct Call {
    HttpRequest request;
    Parameters parameters;  // without the token
    std::shared_ptr<HttpReply> reply;
    WallTime received = WallNow();
  };
  struct Route {
    std::string_view method;
    std::string_view path;
    Access access;
    // A failure is the client's mistake. Otherwise it has seen to the reply.
    Result<> (Api::*serve)(const Call&);
  };
  static std::span<const Route> Routes();
  std::optional<HttpResponse> Refusal(Access access, const HttpRequest& request, std::string_view url_token) const;

  Result<> Healthz(const Call& call);
  Result<> Metrics(const Call& call);
  Result<> GetStatus(const Call& call);
  Result<> GetProfile(const Call& call);
  Result<> GetTop(const Call& call);
  Result<> Web(const Call& call);
  Result<> ScrapeCpu(const Call& call) { return Scrape(call, TypeChoice::kCpu, false); }
  Result<> ScrapeOffCpu(const Call& call) { return Scrape(call, TypeChoice::kOffCpu, false); }
  Result<> ScrapeBlock(const Call& call) { return Scrape(call, TypeChoice::kOffCpu, true); }
  Result<> ScrapeMemory(const Call& call) { return Scrape(call, TypeChoice::kMemory, true); }
  Result<> Scrape(const Call& call, TypeChoice type, bool well_known_types);
  Result<> Pause(const Call& call);
  Result<> Resume(const Call& call);
  Result<> StartBurst(const Call& call);

  using Work = std::function<HttpResponse()>;
  static void Enqueue(Worker& worker, const std::shared_ptr<HttpReply>& reply, Work work);
  // Once the history reaches the end of the range, and on the worker for a range of that length.
  void EnqueueQuery(const TimeRange& range, const std::shared_ptr<HttpReply>& reply, const Work& query);
  static history::Question QuestionOf(const ProfileQuery& query, const Call& call);
  Result<Profile> Query(const ProfileQuery& query, const Call& call);
  Result<Timeline> QueryTimeline(const TimelineQuery& query, const Call& call);

  collect::Collector& collector_;
  Feed& feed_;
  history::History& history_;
  bool is_private_;
  mutable std::mutex mutex_;
  std::string token_;

  // One query at a time on each bounds their memory, and a week of history does not hold up a look at the present.
  Worker short_queries_{"query"};
  Worker long_queries_{"long query"};
  Worker control_{"control"};
};

}  // namespace profd::serve
