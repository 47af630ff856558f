#include <gmock/gmock.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <regex>

#include "daemon/store/store.h"
#include "profd/base/units.h"
#include "profd/format/pprof.h"
#include "tests/support/daemon.h"
#include "tests/support/requirements.h"
#include "tests/support/truth.h"
#include "tests/support/wait.h"
#include "tests/system/views/tmux.h"
#include "tests/unit/views/known_profile.h"

namespace profd::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class TopScreen : public testing::Test {
 protected:
  void SetUp() override { PROFD_REQUIRE(Exists("/usr/bin/tmux"), "install tmux"); }

  Command TopOf(const Profile& profile, const Command& options = {"--by", "function"}) const {
    return Concat({ProfctlPath(), "top", "--input", dir.Write("input", WritePprof(profile))}, options);
  }

  static void ExpectRestored(const Tmux& tmux, int status) {
    EXPECT_TRUE(tmux.Shows(fmt::format("exit {}\nrestored", status)));
    EXPECT_EQ(tmux.Variable("alternate_on"), "0");
    EXPECT_EQ(tmux.Variable("cursor_flag"), "1");
    EXPECT_EQ(tmux.Variable("keypad_cursor_flag"), "0");
  }

  TempDir dir;
};

TEST_F(TopScreen, OpensOnProcessesAndKeysReachWakersStallsAndWhy) {
  Profile profile = ShopProfile();
  AddShopStall(profile, profile.info.range.start + std::chrono::seconds(2));
  const Tmux tmux(TopOf(profile, {}));
  ASSERT_TRUE(tmux.Shows(" PID CPU% v WAIT% MEMORY COMMAND\n 100 80.0 31.0 - shop\n 200 10.0 0.0 - backup\n"));
  tmux.Press({"w"});
  ASSERT_TRUE(tmux.Shows("WAKER\n 0.310 100.0% 200 backup\n"));
  tmux.Press({"S"});
  ASSERT_TRUE(tmux.Shows("22:13:22 1.25 s lock shop/web backup\n"));
  tmux.Press({"Enter"});
  ASSERT_TRUE(tmux.Shows("It waited in:\n take_stock\n serve\n main\n"));
  tmux.Press({"y"});
  ASSERT_TRUE(tmux.Shows("* shop keeps 0.8 CPUs busy."));
  tmux.Press({"/", "busy", "Enter", "Enter"});
  ASSERT_TRUE(tmux.Shows("MODULE\n 0.390 48.8% 0.390 48.8% parse app\n"));
  tmux.Press({"/", "F10"});
  ExpectRestored(tmux, 0);
}

double NumberBefore(const std::string& screen, const std::string& pattern) {
  std::smatch match;
  if (std::regex_search(screen, match, std::regex(R"(([\d.]+))" + pattern))) return std::stod(match[1]);
  throw std::runtime_error(pattern + " is not in:\n" + screen);
}

TEST_F(TopScreen, AmongFiveServicesASlowFunctionAndAnOldStallsHolderAreThreeKeysAway) {
  PROFD_REQUIRE_BPF();
  Daemon daemon({.yaml = "sampling: {frequency: 997}", .start = false});
  Profile past = ShopProfile();
  const WallTime then = WallNow() - std::chrono::minutes(2);
  past.info.range = {then, then + past.info.observed};
  AddShopStall(past, then);
  std::filesystem::create_directories(daemon.StateDir());
  ASSERT_TRUE((*store::Store::Open(daemon.StateDir(), {}))->Append(1, past));
  daemon.Start();
  const Child sleeper = daemon.cgroup().Start({"setpriv", "--reuid=nobody", "sleep", "100"});
  const Child follower = daemon.cgroup().Start({"tail", "-f", "/dev/null"});
  const Child shell = daemon.cgroup().Start({"sh", "-c", "kill -STOP $$"});
  OutputOf({"strip", "-o", dir.Path("stripped"), Workload("split")});
  ASSERT_TRUE(daemon.cgroup().Run({dir.Path("stripped"), "0.2"}).ok());
  const int64_t before = daemon.cgroup().CpuMicroseconds();
  const Truth truth = ParseTruth(daemon.cgroup().Run({Workload("split"), "0.6"}).out);
  const double used = static_cast<double>(daemon.cgroup().CpuMicroseconds() - before) / 1000;

  const Tmux tmux(daemon.ProfctlCommand({"top", "--since", "1m", "--no-kthreads"}));
  ASSERT_TRUE(tmux.Shows(fmt::format("{} nobody ", sleeper.pid())));
  EXPECT_TRUE(tmux.Shows(fmt::format("{} root ", follower.pid())));
  EXPECT_TRUE(tmux.Shows("in stripped: install"));
  tmux.Press({"u"});
  ASSERT_TRUE(tmux.Shows(" CPU v WAIT MEMORY"));
  // It comes first, and has no user, as it has ended.
  EXPECT_NEAR(NumberBefore(tmux.Screen(), " ms .* split\n"), used, 20);
  EXPECT_THAT(tmux.Screen(), ContainsRegex("COMMAND\n *[0-9]+ +[0-9]+ ms .* split\n"));
  tmux.Press({"Enter", "f"});
  ASSERT_TRUE(tmux.Shows(" shallow_leaf "));
  EXPECT_THAT(tmux.Screen(), ContainsRegex("MODULE\n[^\n]* burn "));
  const double standard_error = std::sqrt(used) / 2;  // a sample is 1 ms
  EXPECT_NEAR(NumberBefore(tmux.Screen(), R"( ms +[\d.]+% +shallow_leaf )"),
              static_cast<double>(truth.at("shallow_leaf")) / 1000, 4 * standard_error);

  const Tmux again(daemon.ProfctlCommand({"top"}));
  ASSERT_TRUE(again.Shows("COMMAND"));
  // The services that run now may have stalled for longer.
  again.Press({"S"});
  ASSERT_TRUE(again.Shows(" 1.25 s lock shop/web backup\n"));
  again.Press({"/", "shop"});
  EXPECT_TRUE(again.Shows("woken by backup (pid 200) in release_stock, which meanwhile"));
  EXPECT_THAT(again.Screen(), ContainsRegex("compress[ \n]+for[ \n]+1.20[ \n]+s"));
}

TEST_F(TopScreen, ShowsTheMachineAndEachFunctionInEightyColumns) {
  const Tmux tmux(TopOf(ShopProfile()));
  ASSERT_TRUE(tmux.Shows("2023-11-14 22:13:20 to 22:13:30"));
  EXPECT_TRUE(tmux.Shows("1.00 of 4 CPUs\n user 20.0% kernel 2.5% kthread 1.5% interrupt 1.0%\n"));
  EXPECT_TRUE(tmux.Shows(" 0.390 39.0% 0.390 39.0% parse app\n 0.200 20.0% 0.290 29.0% render app\n"));
  tmux.Press({"s", "u"});
  EXPECT_TRUE(tmux.Shows("0.0% 8.00 s 80.0% main app\n"));
  tmux.Press({"/", "WRITEx", "BSpace", "Enter"});
  EXPECT_TRUE(tmux.Shows(" 1.00 s 10.0% vfs_write kernel\n"));
  EXPECT_TRUE(tmux.Shows("MODULE\n 1.00 s"));
  tmux.Press({"?"});
  EXPECT_TRUE(tmux.Shows("one thread waiting throughout"));
  tmux.Press({"q", "q"});
  ExpectRestored(tmux, 0);
}

TEST_F(TopScreen, EnterLeadsFromAUnitDownToAFunctionsCallersAndBack) {
  const Tmux tmux(TopOf(ShopProfile(), {"--by", "unit"}));
  ASSERT_TRUE(tmux.Shows("UNIT\n 0.800 80.0% shop.service\n"));
  tmux.Press({"Enter"});
  ASSERT_TRUE(tmux.Shows("PROCESS\n 0.800 100.0% shop\n\n"));
  tmux.Press({"Enter"});
  ASSERT_TRUE(tmux.Shows("THREAD\n 0.690 86.2% web\n 0.110 13.8% script\n"));
  tmux.Press({"Enter"});
  ASSERT_TRUE(tmux.Shows("0.200 29.0% 0.290 42.0% render"));
  tmux.Press({"Down", "Enter"});
  ASSERT_TRUE(
      tmux.Shows(" 0.290 100.0% caller serve\n 0.290 100.0% function render\n"
                 " 0.200 69.0% self (its own code)\n 0.090 31.0% callee parse\n"));
  tmux.Press({"Left", "Left", "Left", "BSpace"});
  EXPECT_TRUE(tmux.Shows("UNIT\n 0.800 80.0% shop.service\n"));
}

TEST_F(TopScreen, KeysChangeTheGroupingTheTypeAndWhoIsCharged) {
  const Tmux tmux(TopOf(ShopProfile()));
  ASSERT_TRUE(tmux.Shows("cpu by function"));
  tmux.Press({"g"});
  ASSERT_TRUE(tmux.Shows(" 0.100 10.0% backup\n 0.060 6.0% kworker\n"));
  tmux.Press({"c"});
  ASSERT_TRUE(tmux.Shows(" 0.160 16.0% backup\n 0.040 4.0% [softirq]\n"));
  tmux.Press({"t", "t", "G"});
  EXPECT_TRUE(tmux.Shows("blocked by function"));
  EXPECT_TRUE(tmux.Shows("MODULE\n 0.310 100.0% 0.310 100.0% wait_for_db"));
}

TEST_F(TopScreen, FillsTheTerminalAtAnySize) {
  const Tmux tmux(TopOf(ShopProfile()));
  ASSERT_TRUE(tmux.Shows("parse"));
  for (const auto& [columns, rows] : {std::pair(140, 40), {60, 10}, {80, 24}}) {
    tmux.Resize(3, 2);
    tmux.Resize(columns, rows);
    EXPECT_TRUE(WaitUntil([&, width = static_cast<size_t>(columns)] {
      const std::string screen = tmux.Screen();
      const std::vector<std::string_view> lines = Split(screen, '\n');
      return lines.size() > 5 && lines[1].size() == width && lines.back().starts_with("? help") &&
             !screen.ends_with("\n\n");
    })) << tmux.Screen();
  }
}

TEST_F(TopScreen, NoColorLeavesTheCursorVisible) {
  const char* colour = "[[;][34][0-7]m";
  const Tmux coloured(TopOf(ShopProfile()));
  ASSERT_TRUE(coloured.Shows("? help"));
  EXPECT_THAT(coloured.ScreenWithColours(), ContainsRegex(colour));

  const Tmux plain(Concat({"env", "NO_COLOR=1"}, TopOf(ShopProfile())));
  ASSERT_TRUE(plain.Shows("? help"));
  EXPECT_THAT(plain.ScreenWithColours(), Not(ContainsRegex(colour)));
  EXPECT_THAT(plain.ScreenWithColours(), ContainsRegex("[[;]7m[^\n]*0\\.390"));
}

TEST_F(TopScreen, HostileNamesStayTextInAnyLocale) {
  for (const auto& [locale, shown] : {std::pair("C.UTF-8", "(1)>\uFFFD]0;pwned\uFFFD"), {"C", "(1)>?]0;pwned?"}}) {
    const Tmux tmux(Concat({"env", std::string("LC_ALL=") + locale}, TopOf(HostileProfile(), {"--by", "process"})));
    tmux.Resize(200, 24);
    ASSERT_TRUE(tmux.Shows(shown));
    tmux.Press({"Enter"});
    EXPECT_TRUE(tmux.Shows("> process </script>"));
    EXPECT_THAT(tmux.Variable("pane_title"), Not(HasSubstr("pwned")));
  }
}

TEST_F(TopScreen, RestoresTheTerminalAfterASignalOrACrash) {
  for (const auto& [signal, status] : {std::pair(SIGINT, 0), {SIGTERM, 0}, {SIGQUIT, 131}, {SIGSEGV, 139}}) {
    const Tmux tmux(TopOf(ShopProfile()));
    ASSERT_TRUE(tmux.Shows("parse"));
    ASSERT_EQ(tmux.Variable("alternate_on"), "1");
    kill(tmux.CommandPid(), signal);
    ExpectRestored(tmux, status);
  }
}

TEST_F(TopScreen, TakesKeysWhileTheProfileComesFromAPipe) {
  const Tmux tmux({"sh", "-c", R"(echo 'main;work 1500' | "$0" top --input -)", ProfctlPath()});
  ASSERT_TRUE(tmux.Shows(" 1,500 100.0% 1,500 100.0% work"));
  tmux.Press({"q"});
  ExpectRestored(tmux, 0);
}

TEST_F(TopScreen, RecordShowsProgressAndFinishesItsFileOnCtrlC) {
  PROFD_REQUIRE_BPF();
  const Child work({Workload("split"), "60"});
  const Tmux tmux({ProfctlPath(), "record", "-p", std::to_string(work.pid()), "-d", "50s", "-o", dir.Path("run")});
  ASSERT_TRUE(tmux.Shows(" s of 50"));
  ASSERT_TRUE(WaitUntil([&] { return tmux.Screen().find(" 0 s of") == std::string::npos; }));
  tmux.Press({"C-c"});
  ExpectRestored(tmux, 0);
  EXPECT_THAT(OutputOf({ProfctlPath(), "dump", "--input", dir.Path("run")}), HasSubstr("shallow_leaf"));
}

TEST_F(TopScreen, FollowsTheDaemonThroughARestartAndAStall) {
  PROFD_REQUIRE_BPF();
  Daemon daemon({.yaml = "sampling: {frequency: 499}"});
  ASSERT_TRUE(daemon.cgroup().Run({Workload("split"), "0.5"}).ok());
  const auto plain = nlohmann::json::parse(daemon.Profctl({"top", "--json", "--by", "process", "--comm", "split"}).out);
  const std::string split = FormatDuration(std::chrono::microseconds(plain["rows"][0]["total_us"].get<int64_t>()));

  const Tmux tmux(
      daemon.ProfctlCommand({"top", "--by", "process", "--comm", "split", "--comm", "logstats", "--since", "5m"}));
  ASSERT_TRUE(tmux.Shows("499 Hz 0 lost"));
  tmux.Press({"u"});
  ASSERT_TRUE(tmux.Shows(split + " 100.0% split\n"));

  ASSERT_TRUE(daemon.Stop().ok());
  ASSERT_TRUE(tmux.Shows(" stale\n"));
  daemon.Start();
  ASSERT_TRUE(daemon.cgroup().Run({Workload("logstats"), "0.5"}).ok());
  ASSERT_TRUE(tmux.Shows(" logstats\n"));
  tmux.Press({"["});
  ASSERT_TRUE(tmux.Shows("The daemon has nothing for this range"));
  tmux.Press({"n"});
  ASSERT_TRUE(tmux.Shows(" live\n"));

  daemon.process().Signal(SIGSTOP);
  tmux.Press({"t"});
  EXPECT_TRUE(tmux.Shows(" loading\n"));
  tmux.Press({"q"});
  ExpectRestored(tmux, 0);
  daemon.process().Signal(SIGCONT);
}

}  // namespace
}  // namespace profd::test
