#include <gmock/gmock.h>

#include "profd/format/pprof.h"
#include "tests/support/daemon.h"
#include "tests/support/requirements.h"
#include "tests/support/wait.h"
#include "tests/system/views/browser.h"
#include "tests/system/views/http_client.h"
#include "tests/unit/views/known_profile.h"

namespace profd::test {
namespace {

using testing::StartsWith;

struct WebServer {
  explicit WebServer(const Command& command) : process(command) {
    if (!process.WaitForOutput("Ctrl-C")) throw std::runtime_error(process.Err());
    url = process.Out().substr(0, process.Out().find('\n'));
    origin = url.substr(0, url.find("/?"));
    token = url.substr(url.find("token=") + 6, 32);
  }

  Child process;
  std::string url;
  std::string origin;
  std::string token;
};

class Web : public BrowserTest {
 protected:
  Command ServeShop() const { return {ProfctlPath(), "web", "--input", dir.Write("shop", WritePprof(ShopProfile()))}; }

  // Of the stacks that hold a function, on the page as it is now.
  static double MatchedSeconds(const std::string& function) {
    page().Type("\x1b/" + function);
    const std::string text = page().Text("#matched");
    return text == "no match" ? 0 : std::stod(text.substr(text.rfind(", ") + 2)) / (text.ends_with("ms") ? 1000 : 1);
  }
};

TEST_F(Web, NothingIsServedWithoutTheTokenOrToAnotherHostName) {
  WebServer web(ServeShop());
  EXPECT_THAT(web.origin, StartsWith("http://127.0.0.1:"));
  EXPECT_NE(web.token, WebServer(ServeShop()).token);
  const std::string bearer = "Authorization: Bearer " + web.token;
  for (const std::string& url : {web.origin + "/", web.origin + "/v1/view?since=start"}) {
    EXPECT_EQ(HttpCall("GET", url, {bearer}).status, 200);
    EXPECT_EQ(HttpCall("GET", url).status, 401);
    EXPECT_EQ(HttpCall("GET", url, {bearer + "0"}).status, 401);
    EXPECT_EQ(HttpCall("GET", url, {bearer, "Host: localhost.example"}).status, 403);
    EXPECT_EQ(HttpCall("GET", url, {bearer, "Host: localhost:9"}).status, 200) << "as through ssh -L";
    EXPECT_EQ(HttpCall("POST", url, {bearer}).status, 405);
  }
  EXPECT_EQ(HttpCall("GET", web.origin + "/?token=").status, 401);
  EXPECT_TRUE(web.process.Stop().ok());
}

TEST_F(Web, FiltersAndTheThreadTableNarrowARecordingAndTheUrlHoldsThem) {
  const WebServer web(Concat(ServeShop(), {"--comm", "shop"}));
  page().Open(web.url);
  ASSERT_TRUE(page().Shows("#summary", "8.00 s from"));
  page().Click(".chip");
  ASSERT_TRUE(page().Shows("#summary", "10.0 s from"));

  page().Click("#tab-threads");
  ASSERT_TRUE(page().Shows("#threads tbody", "web shop 6.90 s 0 3.10 s disk 1,234 0 100 101"));
  page().Click("#threads tbody td");
  ASSERT_TRUE(page().Shows("#summary", "6.90 s from"));
  page().Evaluate("document.querySelector('[name=type]').focus()");
  page().Type("B");
  ASSERT_TRUE(page().Shows("#summary", "3.10 s from"));
  page().Reload();
  ASSERT_TRUE(page().Shows("#title", "shop: blocked time, tid 101"));
  page().Back();
  ASSERT_TRUE(page().Shows("#summary", "6.90 s from"));

  page().Click("#filter-value");
  page().Type("backup\n");
  EXPECT_TRUE(page().Shows("#views", "No samples match"));
  page().Open(web.url + "&pid=shop");
  ASSERT_TRUE(page().Shows("#problem", "'shop' is not a number"));
  EXPECT_EQ(page().Text("#views"), "");
}

TEST_F(Web, FiltersCompleteTakeSeveralValuesAndIgnoreSpaces) {
  const WebServer web(ServeShop());
  page().Open(web.url);
  ASSERT_TRUE(page().Shows("#summary", "10.0 s from"));
  EXPECT_THAT(Tooltip(Box(1, 0.5)), StartsWith("shop.service total 8.00 s"));
  page().Click("#filter-value");
  const std::string offered = "[...document.querySelector('#filter-values').options].map(({value}) => value).join()";
  EXPECT_TRUE(WaitUntil([&] { return page().Evaluate(offered) == "shop,backup,kworker,[softirq]"; }));
  page().Type("  backup \n");
  ASSERT_TRUE(page().Shows("#summary", "1.00 s from"));
  page().Type("kworker , [softirq]\n");
  ASSERT_TRUE(page().Shows("#summary", "2.00 s from"));
  page().Click("#chips .chip");
  EXPECT_TRUE(page().Shows("#summary", "1.00 s from"));
  EXPECT_EQ(page().Text("#chips"), "comm: kworker comm: [softirq]");
}

TEST_F(Web, NoPathEndsAtAnEmptyProfileOfTheWrongType) {
  Profile profile = TimedProfile();
  const TaskId stuck = TaskOf(profile.names, 100, 102, "shop", "stuck");
  profile.Add({stuck, StackOf(profile.names, "main hang"), SampleType::kBlocked}, Milliseconds(9000));
  profile.AddThread(stuck, {.blocked = std::chrono::seconds(9)});
  const WebServer web({ProfctlPath(), "web", "--input", dir.Write("timed", WritePprof(profile))});
  page().Open(web.url + "#view=threads");
  ASSERT_TRUE(page().Shows("#threads", "stuck"));
  page().Click("#threads [data-key$=stuck] td");
  EXPECT_TRUE(page().Shows("#summary", "9.00 s from"));

  page().Open(web.url + "#reason=lock");
  ASSERT_TRUE(page().Shows("#nothing", "Show its 372 ms of blocked time"));
  page().Click("#nothing button");
  EXPECT_TRUE(page().Shows("#summary", "372 ms from"));
  EXPECT_TRUE(page().Shows("#plotted", "Blocked"));
}

TEST_F(Web, MemoryIsOfOneMomentAndAKillsFindingOpensItsVictim) {
  Profile profile = ShopProfile();
  Dictionary& names = profile.names;
  const auto held = [&](TaskId task, const char* stack) {
    return SampleKey{task, StackOf(names, stack), SampleType::kMemory};
  };
  profile.Add(held(TaskOf(names, 100, 0, "shop", ""), "main fill_cache"), {.value = 120 << 20});
  const TaskId victim = TaskOf(names, 300, 0, "leaky", "");
  profile.events.Add(
      {.start = profile.info.range.start + std::chrono::seconds(4), .value = 64 << 20, .kind = EventKind::kOomKill},
      held(victim, "main"));
  profile.events.AddDetail(held(victim, "main leak_session"), 64 << 20);
  const WebServer web({ProfctlPath(), "web", "--input", dir.Write("held", WritePprof(profile))});
  page().Open(web.url + "#type=memory");
  EXPECT_TRUE(page().Shows("#summary", "120 MiB at 14 Nov 2023 22:13:30 UTC"));
  page().Type("0");
  EXPECT_TRUE(page().Shows("#services tbody tr", "120 MiB"));
  ASSERT_TRUE(page().Shows("#findings .finding", "leak_session"));
  page().Click("#findings button");
  EXPECT_TRUE(page().Shows("#summary", "64.0 MiB at 14 Nov 2023 22:13:24 UTC"));
  EXPECT_EQ(page().Text("#matched"), "100.0% of all, 64.0 MiB");
}

TEST_F(Web, ARecordingHasTracksStallsAndPartsToCompareAtAnyWidth) {
  const WebServer web({ProfctlPath(), "web", "--input", dir.Write("timed", WritePprof(TimedProfile()))});
  page().Open(web.url);
  ASSERT_TRUE(page().Shows("#plotted", "stall"));
  page().Type("5");
  ASSERT_TRUE(page().Shows("#track-names", "web"));
  EXPECT_THAT(Tooltip(page().At("#track-plot", 0.3, 10)), StartsWith("render web (tid 101) · running"));
  EXPECT_THAT(Tooltip(page().At("#track-plot", 0.42, 10)), StartsWith("take_lock web (tid 101) · blocked: lock"));
  page().Click(page().At("#timeline", 0.4, 8));
  EXPECT_TRUE(page().Shows("#stall", "372 ms at 22:13:24.000 UTC"));

  page().Drag(page().At("#timeline", 0.25, 30), page().At("#timeline", 0.35, 30));
  page().Click("#compare");
  page().Drag(page().At("#timeline", 0.05, 30), page().At("#timeline", 0.15, 30));
  ASSERT_TRUE(page().Shows("#summary", "Before: "));
  page().Type("/parse");
  EXPECT_THAT(page().Text("#matched"), StartsWith("100.0% of all"));
  page().Click("#swap");
  EXPECT_TRUE(page().Shows("#matched", "0.0% of all, 0 → 100.0%"));

  page().Click("#compare");
  page().Evaluate("document.querySelector('#compare').focus()");
  page().Type("\n");
  page().Evaluate("document.querySelector('[name=baseline-since]').focus()");
  page().Type("22:13:22\t22:13:24\n");
  EXPECT_TRUE(page().Shows("#summary", "22:13:22.000 to 22:13:24.000 UTC. After: ")) << "a comparison needs no pointer";

  page().Resize(390, 800);
  for (const std::string view : {"services", "table", "threads", "tracks", "stalls"}) {
    page().Open(web.url + "#view=" + view);
    ASSERT_TRUE(WaitUntil([&] { return page().Evaluate("document.querySelector('#views').dataset.showing") == view; }));
    EXPECT_EQ(Overflowing(), "") << view;
  }
}

TEST_F(Web, RangesDraggedOnTheTimelineShowAndCompareWhatRanThen) {
  PROFD_REQUIRE_BPF();
  Daemon daemon({.yaml = "sampling: {frequency: 499}", .token = "0123456789abcdef0123456789abcdef"});
  ASSERT_TRUE(daemon.cgroup().Run({Workload("split"), "1"}).ok());
  // A restart ends the window, so the two runs are in different ones.
  ASSERT_TRUE(daemon.Stop().ok());
  daemon.Start();
  ASSERT_TRUE(daemon.cgroup().Run({Workload("logstats"), "0.5"}).ok());
  ASSERT_TRUE(daemon.Profctl({"pause"}).ok()) << "so that the timeline stands still";

  const WebServer web(daemon.ProfctlCommand({"web", "--no-kthreads", "--since", "5m"}));
  EXPECT_THAT(RunCommand({"curl", "-si", "--noproxy", "*", web.origin + "/v1/stalls?token=" + web.token}).out,
              HasSubstr("Cache-Control: no-store"));
  page().Open(web.url + "&view=flame");
  ASSERT_TRUE(page().Shows("#title", "CPU time"));
  ASSERT_TRUE(WaitUntil([&] { return Tooltip(page().At("#timeline", 0.02, 30)).find("CPUs") != std::string::npos; }));
  page().Drag(page().At("#timeline", 0.01, 30), page().At("#timeline", 0.25, 30));
  const auto field = [](const std::string& name) -> std::string {
    return page().Evaluate("new URLSearchParams(location.hash.slice(1)).get('" + name + "')");
  };
  const double split_seconds =
      daemon.Dump({"--since", field("since"), "--until", field("until"), "--comm", "split"}).Total() / 1e6;
  EXPECT_GT(split_seconds, 0);
  ASSERT_TRUE(WaitUntil([] { return page().Evaluate("document.querySelector('#views').ariaBusy") == "false"; }));
  EXPECT_EQ(MatchedSeconds("logstats"), 0);
  EXPECT_NEAR(MatchedSeconds("split"), split_seconds, 0.01);

  page().Click("#compare");
  page().Click(page().At("#timeline", 0.99, 30));
  ASSERT_TRUE(page().Shows("#summary", "Before: "));
  EXPECT_THAT(page().Text("#matched"), StartsWith("0.0% of all, 0 → "));

  EXPECT_EQ(HttpCall("GET", daemon.Url("/")).status, 401);
  page().Open(daemon.Url("/?token=0123456789abcdef0123456789abcdef#since=5m&comm=split&view=table"));
  EXPECT_TRUE(page().Shows("#functions", "shallow_leaf"));
  EXPECT_EQ(page().Text("#problem"), "");
}

}  // namespace
}  // namespace profd::test
