// The page on a real daemon.

#include <gmock/gmock.h>

#include <csignal>
#include <cstring>
#include <filesystem>
#include <list>
#include <sstream>

#include "daemon/history/history.h"
#include "profd/base/calendar.h"
#include "tests/support/daemon.h"
#include "tests/support/requirements.h"
#include "tests/support/truth.h"
#include "tests/system/views/browser.h"
#include "tests/system/views/http_client.h"

namespace profd::test {
namespace {

using namespace std::chrono_literals;
using nlohmann::json;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

constexpr const char* kTokenWithPlus = "0123456789+abcdef/012345=";
constexpr Duration kAge = 2min;

// Makes all that a stopped daemon has stored that much older.
void AgeHistory(const std::string& state_dir) {
  const history::HistoryOptions options{.directory = state_dir};
  auto past = std::make_shared<Profile>(
      history::History::Open(options).value()->Query({{WallTime(), WallTime::max()}, Everything()}).value());
  past->info.range = {past->info.range.start - kAge, past->info.range.end - kAge};
  const Events events = std::exchange(past->events, {});
  for (Event event : events.entries()) {
    if (event.kind != EventKind::kDetail) event.start -= kAge;
    past->events.Add(event, events.KeyOf(event));
  }
  std::filesystem::remove_all(state_dir);
  history::History::Open(options).value()->Add(past, true);
}

// Five services, of which one burnt CPU and one froze two minutes ago. The daemon is in UTC, and the browser in Tokyo.
class LivePage : public BrowserTest {
 protected:
  void SetUp() override {
    BrowserTest::SetUp();
    PROFD_REQUIRE_BPF();
    if (IsSkipped() || HasFailure()) return;
    daemon.emplace(
        DaemonOptions{.yaml = "sampling: {frequency: 499}", .token = kTokenWithPlus, .wrapper = {"env", "TZ=UTC"}});
    for (const char* name : {"mailer", "cache", "cron"}) sleepers_.push_back(Unit(name).Start({"sleep", "600"}));
    Child freezing = Unit("sessions").Start({Workload("freezes"), "sleep"});
    const Cgroup& shop = Unit("shop");
    burnt = ParseTruth(shop.Run({Workload("split"), "1"}).out);
    shop_cpu_us = static_cast<double>(shop.CpuMicroseconds());
    froze = freezing.Wait().out;
    ASSERT_TRUE(daemon->Stop().ok());
    AgeHistory(daemon->StateDir());
    daemon->Start();
    page().SetZone("Asia/Tokyo");
  }

  void OpenHome() {
    page().Open("about:blank");
    page().Open(daemon->Url(std::string("/?token=") + kTokenWithPlus));
    ASSERT_TRUE(page().Shows("#services", "shop.service"));
  }
  json Api(const std::string& path) {
    return json::parse(
        HttpCall("GET", daemon->Url(path), {std::string("Authorization: Bearer ") + kTokenWithPlus}).body);
  }
  static std::string InTokyo(WallTime time) { return FormatRfc3339(time + 9h).substr(11, 8); }
  static void RefreshNow() { page().Evaluate("document.dispatchEvent(new Event('visibilitychange'))"); }
  static bool IsLit() { return page().Evaluate("document.querySelector('#follow').ariaPressed") == "true"; }

  void FindTheSlowFunction();
  void FindTheHolder();
  void TypeTheTimesThatAreShown();
  void WatchTheDaemonStop();

  std::optional<Daemon> daemon;
  Truth burnt;
  double shop_cpu_us = 0;
  std::string froze;

 private:
  const Cgroup& Unit(const std::string& name) { return units_.emplace_back(daemon->cgroup(), name + ".service"); }

  std::list<Cgroup> units_;
  std::list<Child> sleepers_;
};

void LivePage::FindTheSlowFunction() {
  OpenHome();
  for (const char* name : {"mailer", "cache", "cron", "sessions"})
    EXPECT_THAT(page().Text("#services"), HasSubstr(name));
  const json shop = Api("/v1/timeline?by=service&no-kthreads=1")["series"].at(0);
  EXPECT_EQ(shop["name"], "shop.service");
  EXPECT_NEAR(shop["total"]["cpu_us"].get<double>(), shop_cpu_us, 0.05 * shop_cpu_us);
  const json then = Api("/v1/timeline?unit=shop")["points"].at(0);
  EXPECT_NEAR(then["cpu_us"].get<double>(), shop_cpu_us, 0.05 * shop_cpu_us);

  page().Click("#services [data-key='unit=shop.service']");
  EXPECT_TRUE(page().Shows("#findings", "shop.service Its threads ran for "));
  page().Click("#tab-table");
  ASSERT_TRUE(page().Shows("#functions", "shallow_leaf"));
  const double peak = std::stod(page().Text("#plotted").substr(std::strlen("CPU, peak ")));
  EXPECT_NEAR(peak, then["cpu_us"].get<double>() / then["observed_us"].get<double>(), 0.01);
  page().Type("/shallow_leaf");
  // 500 samples, of which half are here: four standard errors are 9 points.
  EXPECT_NEAR(std::stod(page().Text("#matched")), 100 * static_cast<double>(burnt["shallow_leaf"]) / shop_cpu_us, 9);
}

void LivePage::FindTheHolder() {
  OpenHome();
  ASSERT_TRUE(page().Shows("#plotted", "stall"));
  page().Click("#services [data-key='unit=sessions.service']");
  EXPECT_TRUE(page().Shows("#findings", "flush_snapshot"));

  std::string word;
  int64_t tid = 0, asked_us = 0, waited_us = 0;
  std::istringstream(froze) >> word >> tid >> asked_us >> waited_us;
  const json points = Api("/v1/timeline")["points"];
  const double start_ms = points.front()["start_ms"];
  const double froze_ms = static_cast<double>(asked_us) / 1000 - Seconds(kAge) * 1000;
  page().Click(page().At("#timeline", (froze_ms - start_ms) / (points.back()["end_ms"].get<double>() - start_ms), 8));
  ASSERT_TRUE(page().Shows("#stall", "flush_snapshot"));
  EXPECT_THAT(page().Text("#stall"), HasSubstr("(lock) in handle_request"));

  // The marks of two freezes may overlap, so the figures are those of the row that is open.
  const std::string key = page().Evaluate("document.querySelector('#stalls .picked').dataset.key");
  int matches = 0;
  for (std::istringstream lines(froze); lines >> word >> tid >> asked_us >> waited_us;) {
    const WallTime began = WallTime(std::chrono::microseconds(asked_us)) - kAge;
    const WallTime shown(std::chrono::milliseconds(std::stoll(key)));
    if (!key.ends_with(fmt::format("-{}", tid)) || std::chrono::abs(shown - began) > 150ms) continue;
    ++matches;
    EXPECT_THAT(page().Text("#stall h2"), HasSubstr(InTokyo(shown)));
    // The workload's clock also runs while it waits for a CPU.
    EXPECT_THAT(std::stod(page().Text("#stall h2")),
                testing::AllOf(testing::Ge(150), testing::Le(waited_us / 1000 + 2)));
  }
  EXPECT_EQ(matches, 1) << key << " in " << froze;
}

void LivePage::TypeTheTimesThatAreShown() {
  OpenHome();
  EXPECT_EQ(page().Text("#zone"), "UTC+09:00");
  const json then = Api("/v1/timeline")["points"].at(0);
  const WallTime start(std::chrono::milliseconds(then["start_ms"].get<int64_t>()));
  const WallTime end(std::chrono::milliseconds(then["end_ms"].get<int64_t>()));
  page().Type("3");
  ASSERT_TRUE(page().Shows("#notes", InTokyo(end) + " to ")) << "the gap after it";
  EXPECT_THAT(page().Text("#summary"), HasSubstr(InTokyo(start) + " to "));
  page().Click("[name=since]");
  page().Type(InTokyo(start - 1s) + "\t" + InTokyo(end + 1s) + "\n");
  ASSERT_TRUE(page().Shows("#summary", " to " + InTokyo(end)));
  EXPECT_THAT(page().Text("#functions"), HasSubstr("shallow_leaf"));
  EXPECT_EQ(page().Text("#problem"), "");
  EXPECT_FALSE(IsLit());

  page().Click("#magnify");
  EXPECT_EQ(page().Evaluate("document.querySelector('#span').value"), "");
  page().Click("#follow");
  EXPECT_EQ(page().Evaluate("document.querySelector('#span').value"), "10m");
  EXPECT_TRUE(WaitUntil([] { return IsLit(); }));
}

void LivePage::WatchTheDaemonStop() {
  OpenHome();
  const std::string row = "document.querySelector(\"#services [data-key='unit=cron.service']\")";
  page().Evaluate(row + ".focus()");
  const std::string before = page().Text("#summary");
  ASSERT_TRUE(WaitUntil([&] { return RefreshNow(), page().Text("#summary") != before; }));
  EXPECT_EQ(page().Evaluate("document.activeElement === " + row), true);
  page().Evaluate("getSelection().selectAllChildren(" + row + ".firstChild)");
  EXPECT_TRUE(page().Shows("#follow", "Held"));
  RefreshNow();
  EXPECT_EQ(page().Evaluate("getSelection().toString().trim()"), "cron.service");
  page().Evaluate("getSelection().empty()");

  daemon->process().Signal(SIGSTOP);
  RefreshNow();
  EXPECT_TRUE(page().Shows("#problem", "The daemon has not answered since "));
  EXPECT_FALSE(IsLit());
  daemon->process().Signal(SIGCONT);
  EXPECT_TRUE(WaitUntil([] { return IsLit(); }));
  EXPECT_EQ(page().Text("#problem"), "");
}

TEST_F(LivePage, LeadsFromFiveServicesToTheSlowFunctionAndToTheHolderOfALock) {
  FindTheSlowFunction();
  EXPECT_THAT(page().Evaluate("location.href").get<std::string>(), Not(HasSubstr("token")));
  page().Reload();
  EXPECT_TRUE(page().Shows("#functions", "shallow_leaf")) << "the link works without its token";
  FindTheHolder();
  TypeTheTimesThatAreShown();
  WatchTheDaemonStop();

  page().Evaluate("localStorage.clear()");
  page().Reload();
  ASSERT_TRUE(page().Shows("#sign-in", "token"));
  EXPECT_THAT(page().Text("body"), Not(HasSubstr("service")));
  page().Click("#token");
  page().Type(std::string(kTokenWithPlus) + "\n");
  EXPECT_TRUE(page().Shows("#services", "shop.service"));
  EXPECT_THAT(Api("/v1/stalls?since=10m&unit=sessions&reason=lock")["rows"].dump(), HasSubstr("flush_snapshot"));
  EXPECT_EQ(Api("/v1/why?since=10m&unit=sessions")["findings"].at(0)["function"], "flush_snapshot");
  EXPECT_THAT(HttpCall("GET", daemon->Url(std::string("/v1/status?token=") + kTokenWithPlus)).body, StartsWith("{"));
}

}  // namespace
}  // namespace profd::test
