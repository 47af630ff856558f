#include "profd/web/web.h"

#include <gmock/gmock.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <nlohmann/json.hpp>

#include "cli/common/client.h"
#include "profd/base/calendar.h"
#include "profd/flame/live_page.h"
#include "profd/http/server.h"
#include "tests/support/check.h"
#include "tests/support/files.h"
#include "tests/unit/views/known_profile.h"

namespace profd::test {
namespace {

using namespace std::chrono_literals;
using nlohmann::json;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

class WebHandler : public testing::Test {
 protected:
  HttpResponse Get(const std::string& path, const std::string& query = "") {
    const auto fetch = [this](const ProfileQuery& asked) {
      queries.push_back(asked);
      return Select(profile, asked.selection);
    };
    return ServeWeb({.method = "GET", .path = path, .query = query}, {.fetch = fetch, .has_history = has_history});
  }
  json Answer(const std::string& path, const std::string& query = "") {
    const HttpResponse response = Get(path, query);
    if (response.status != 200) throw std::runtime_error(response.body);
    return json::parse(response.body);
  }
  std::string At(Duration offset) const { return FormatRfc3339(profile.info.range.start + offset); }

  Profile profile = ShopProfile();
  bool has_history = false;
  std::vector<ProfileQuery> queries;
};

TEST_F(WebHandler, ThePageMayRunOnlyItsOwnScript) {
  const std::string policy = Get("/").headers.at("Content-Security-Policy");
  EXPECT_THAT(policy, StartsWith("default-src 'none'; script-src 'sha256-"));
  EXPECT_THAT(policy, HasSubstr("frame-ancestors 'none'"));
  EXPECT_THAT(policy, Not(HasSubstr("unsafe")));
}

TEST_F(WebHandler, AComparisonSelectsTheSameOnBothSides) {
  has_history = true;
  ASSERT_EQ(Get("/v1/view", "comm=shop&since=1m&baseline-since=2h&baseline-until=1h").status, 200);
  ASSERT_EQ(queries.size(), 2);
  EXPECT_THAT(queries[0].selection.labels.at("comm"), ElementsAre("shop"));
  EXPECT_EQ(queries[1].selection, queries[0].selection);
  EXPECT_EQ(*queries[1].until - queries[1].since, 1h);
}

TEST_F(WebHandler, BadRequestsAreRefusedBeforeAnyWork) {
  for (const char* path : {"/v1/view", "/v1/timeline", "/v1/stalls", "/v1/why", "/v1/view/tracks"}) {
    for (const char* query : {"pid=shop", "focus=(", "since=never", "colour=red", "final=1", "comm=%", "by=function",
                              "rows=0", "points=2000&rows=11&by=unit"}) {
      EXPECT_EQ(Get(path, query).status, 400) << path << "?" << query;
    }
  }
  EXPECT_EQ(Get("/../etc/passwd").status, 404);
  EXPECT_TRUE(queries.empty());
}

TEST_F(WebHandler, ProfctlPassesOnTheDaemonsStatusOrSaysThatItIsNotRunning) {
  const TempDir folder;
  const std::string path = folder.Path("profd.sock");
  const cli::DaemonClient client(path);
  const HttpResponse absent = client.Relay("/v1/stalls", {}, 30s);
  EXPECT_EQ(absent.status, 503);
  EXPECT_THAT(absent.body, HasSubstr("not running"));

  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof(address.sun_path) - 1);
  UniqueFd listener(CheckCall(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket"));
  CheckCall(bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)), "bind");
  CheckCall(listen(listener.get(), 1), "listen");
  const auto serve = [this](const HttpRequest& request, const std::shared_ptr<HttpReply>& reply) {
    reply->Send(Get(request.path, request.query));
  };
  const HttpServer server(std::move(listener), serve);

  const HttpResponse refused = client.Relay("/v1/stalls", DecodeParameters("pid=shop").value(), 30s);
  EXPECT_EQ(refused.status, 400);
  EXPECT_THAT(refused.body, HasSubstr("'shop' is not a number"));
  const HttpResponse served = client.Relay("/v1/stalls", {}, 30s);
  EXPECT_EQ(served.status, 200);
  EXPECT_EQ(served.content_type, "application/json");
}

TEST_F(WebHandler, EachServiceHasSelectorsThatPickExactlyItsTime) {
  profile = {};
  profile.info = ShopProfile().info;
  Dictionary& names = profile.names;
  int64_t time = 1;
  const auto run = [&](const char* command, const char* unit, const char* container = "", const char* pod = "") {
    const Task task{.process = names.Intern("python3"),
                    .unit = names.Intern(unit),
                    .container = names.Intern(container),
                    .pod = names.Intern(pod),
                    .command = names.Intern(command)};
    profile.Add({names.Intern(task), StackOf(names, "main")}, Milliseconds(time *= 2));
  };
  run("python3 billing.py", "");
  run("python3 billing.py", "session-1.scope");
  run("python3 billing.py", "billing.service");
  run("python3 mailer.py", "session-1.scope");
  run("dockerd", "docker.service");
  run("python3 mailer.py", "docker.service", "abc123");
  run("python3 mailer.py", "", "def456", "pod-1");

  std::map<std::string, int64_t> milliseconds;
  const json timeline = Answer("/v1/timeline", "by=service");
  for (const json& series : timeline["series"]) {
    milliseconds[series["name"]] = series["total"]["cpu_us"].get<int64_t>() / 1000;
    EXPECT_EQ(Answer("/v1/timeline", series["selectors"])["points"][0]["value_us"], series["total"]["cpu_us"])
        << series;
  }
  EXPECT_EQ(milliseconds, (std::map<std::string, int64_t>{{"python3 billing.py", 2 + 4},
                                                          {"billing.service", 8},
                                                          {"python3 mailer.py", 16},
                                                          {"docker.service", 32},
                                                          {"abc123", 64},
                                                          {"pod-1", 128}}));
  EXPECT_EQ(Answer("/v1/timeline", "by=service&rows=2")["series_left_out"], 4);
  EXPECT_THAT(FlameSvg(profile, {}), HasSubstr("<title>python3 billing.py (14.0 ms")) << "not one box for python3";
}

TEST_F(WebHandler, TheGraphIsGroupedByEveryLabel) {
  for (const std::string_view key : std::span(kEnumNames<GroupKey>).subspan(1)) {
    const std::string query = fmt::format("type=wall&by={}", key);
    const json frames = Answer("/v1/view", query)["frames"];
    const json timeline = Answer("/v1/timeline", query + "&rows=50");
    int64_t total = 0;
    for (const json& series : timeline["series"]) {
      EXPECT_THAT(frames, testing::Contains(json{{"name", series["name"]}, {"kind", "task"}})) << key;
      total += series["total"]["value_us"].get<int64_t>();
    }
    EXPECT_EQ(total, 13'100'000) << key;
  }
}

TEST_F(WebHandler, WithAFilterAThreadShowsOnlyTheTimeThatMatches) {
  profile = TimedProfile();
  const json whole = Answer("/v1/view", "thread-table=1&thread=web")["threads"].at(0);
  EXPECT_EQ(whole["blocked_ns"], 6e9);
  EXPECT_EQ(whole["reason"], "poll");
  const json locked = Answer("/v1/view", "thread-table=1&type=blocked&reason=lock")["threads"].at(0);
  EXPECT_EQ(locked["blocked_ns"], 372e6);
  EXPECT_EQ(locked["cpu_ns"], 0);
  EXPECT_EQ(Answer("/v1/view", "thread-table=1&focus=parse")["threads"].at(0)["cpu_ns"], 2e9);
}

TEST_F(WebHandler, ARecordingsTimelineAndPartsComeFromItsMoments) {
  profile = TimedProfile();
  const json points = Answer("/v1/timeline", "points=5&type=blocked")["points"];
  const auto column = [&](const char* field) {
    std::vector<int64_t> milliseconds;
    for (const json& point : points) milliseconds.push_back(point[field].get<int64_t>() / 1000);
    return milliseconds;
  };
  EXPECT_THAT(column("cpu_us"), ElementsAre(2000, 2000, 0, 0, 0));
  EXPECT_THAT(column("value_us"), ElementsAre(0, 0, 2000, 2000, 2000));
  EXPECT_THAT(column("idle_us"), ElementsAre(0, 0, 1628, 2000, 2000));

  const json part = Answer("/v1/view", "thread-table=1&since=" + At(2500ms) + "&until=" + At(4200ms));
  EXPECT_THAT(part["frames"].dump(), testing::AllOf(HasSubstr("render"), Not(HasSubstr("parse"))));
  EXPECT_EQ(part["threads"][0]["cpu_ns"], 1.5e9);
  EXPECT_EQ(part["threads"][0]["blocked_ns"], 200e6);
  EXPECT_THAT(part["notes"].dump(), HasSubstr("estimated"));
}

TEST_F(WebHandler, ATrackHasEachStateAtItsTime) {
  profile = TimedProfile();
  const json answer = Answer("/v1/view/tracks");
  const std::vector<size_t> runs = answer["tracks"].at(0)["runs"];
  const double cell_ms =
      (answer["end_ms"].get<double>() - answer["start_ms"].get<double>()) / answer["cells"].get<double>();
  const std::vector<std::pair<std::string, double>> expected = {
      {"parse", 0}, {"render", 2000}, {"take_lock", 4000}, {"await_work", 4372}};
  ASSERT_EQ(runs.size(), 3 * expected.size());
  for (size_t run = 0; run < expected.size(); ++run) {
    EXPECT_EQ(answer["states"][runs[3 * run + 2]]["function"], expected[run].first);
    EXPECT_NEAR(static_cast<double>(runs[3 * run]) * cell_ms, expected[run].second, 2 * cell_ms);
  }
}

TEST_F(WebHandler, StallsAndFindingsAreThoseOfTheCommands) {
  profile = TimedProfile();
  const json rows = Answer("/v1/stalls", "over=300ms")["rows"];
  ASSERT_EQ(rows.size(), 1);
  EXPECT_EQ(rows[0]["duration_us"], 372'000);
  EXPECT_TRUE(Answer("/v1/stalls", "over=400ms")["rows"].empty());
  EXPECT_THAT(Answer("/v1/why")["summary"].get<std::string>(), HasSubstr("ran for 4.00 s"));
}

TEST_F(WebHandler, ThePagesMessagesNameItsControlsAndLeaveTheZoneToTheBrowser) {
  EXPECT_THAT(Get("/v1/view", "pid=shop").body, HasSubstr("the comm filter selects by name"));
  EXPECT_THAT(Get("/v1/timeline", "pid=shop").body, HasSubstr("--comm selects by name")) << "not the page's";
  for (const char* query : {"focus=(", "kthreads=1&no-kthreads=1"})
    EXPECT_THAT(Get("/v1/view", query).body, Not(HasSubstr("--")));
  EXPECT_EQ(PageWords("hidden: --idle shows it; `top --by quota` lists them; use --type cpu; run node --perf-prof", {}),
            "hidden: the idle filter shows it; grouping by quota lists them; use the type cpu; run node --perf-prof");

  const TimeRange range = profile.info.range;
  EXPECT_EQ(PageWords("from " + FormatTimeRange(range) + ".", WallNow()),
            "from <date 1700000000000> to <clock 1700000010000>.");
  EXPECT_EQ(PageWords("at " + FormatLocalTime(range.start, "%T") + ".150 and 99:99:99", range.end),
            "at <clock 1700000000000>.150 and 99:99:99");
}

}  // namespace
}  // namespace profd::test
