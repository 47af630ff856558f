#include "tests/support/net.h"
#include "tests/system/languages/python_checks.h"

namespace profd::test {
namespace {

using testing::HasSubstr;

constexpr const char* kPython = "/usr/bin/python3";

using Python = Scripted;

TEST_F(Python, ThreePathsHaveTheirSharesAndLinesUnderRecord) { ExpectShopIsRecorded(kPython); }

TEST_F(Python, AConvoyNamesTheFunctionThatHoldsTheGil) { ExpectConvoyIsExplained(kPython); }

TEST_F(Python, FunctionsThatAreMadeAndFreedNeverGetAStaleName) {
  ExpectNoStaleName(Profile({kPython, PythonScript("churn.py"), "40"}));
}

TEST_F(Python, BriefProcessesAndTheirForksHaveNames) {
  const Command brief = {kPython, "-S", "-c", R"(import os, time
def hâte():
    until = time.thread_time() + 0.02
    while time.thread_time() < until: sum(range(999))
def 子(): hâte()
os.wait() and hâte() if os.fork() else 子())"};
  ASSERT_TRUE(daemon->cgroup().Run(brief).ok());
  Dump();  // by now, the executable is known
  for (int run = 0; run < 5; ++run) ASSERT_TRUE(cgroup->Run(brief).ok());
  const Folded profile = Dump();
  EXPECT_GT(profile.Under("<string>:hâte_[j]"), 150'000) << profile;
  EXPECT_GT(profile.UnderPath({"<string>:子_[j]", "<string>:hâte_[j]"}), 70'000) << profile;
  EXPECT_EQ(profile.Under("[unnamed script function]_[j]"), 0) << profile;
}

TEST_F(Python, FlaskUnderGunicornIsWholeAndNamed) {
  PROFD_REQUIRE(Exists("/usr/bin/gunicorn") && RunCommand({kPython, "-c", "import flask"}).ok(),
                "gunicorn or python3-flask is not installed");
  const TempDir dir;
  const std::string socket = dir.Path("socket");
  Child server = cgroup->Start({kPython, "-B", "/usr/bin/gunicorn", "--bind", "unix:" + socket, "--workers", "2",
                                "--threads", "2", "--pythonpath", PythonScript(""), "store:app"});
  ASSERT_TRUE(WaitUntil([&] { return SocketAnswers(socket); })) << server.Err();
  OutputOf({kPython, PythonScript("store.py"), socket, "300"});
  const Folded profile = Dump();
  ExpectWholeAndNamed(profile);
  const Chain into_sqlite = {"start_thread", "gthread.py:ThreadWorker.handle_[j]", "app.py:Flask.wsgi_app_[j]",
                             "store.py:catalogue_[j]", "sqlite3_step"};
  EXPECT_GT(profile.UnderPath(into_sqlite), 0) << profile;
  EXPECT_GT(profile.Under("store.py:catalogue_[j]"), 0.3 * profile.Total()) << profile;
  EXPECT_GT(profile.Share([](const FoldedStack& stack) { return stack.Mentions("_[j]"); }), 0.95) << profile;
}

TEST_F(Python, ALibraryThatAProgramLoadsLateIsReadToo) {
  const std::string library = FirstMatch("/usr/lib/*/libpython3.*.so.1");
  PROFD_REQUIRE(Exists(library), "libpython3 is not installed");
  const Folded profile = Profile({Workload("embeds_python"), library, PythonScript("churn.py"), "30"});
  EXPECT_GT(profile.UnderPath({"main", "churn.py:<module>_[j]"}), 200'000) << profile;
}

TEST_F(Python, ForgedFramesCostOnlyTheirNames) {
  ASSERT_TRUE(daemon->cgroup().Run({Workload("forged_python"), "0.03"}).ok());
  Dump();  // by now, the executable is known
  const Folded profile = Profile({Workload("forged_python"), "0.3"});
  EXPECT_TRUE(AlwaysThrough(profile, {"spin"}, {"main"}));
  EXPECT_GT(profile.UnderPath({"[more script frames]", "[unnamed script function]_[j]"}), 0) << profile;
}

TEST_F(Python, AVersionThatCannotBeReadKeepsItsNativeFramesAndSaysSo) {
  const std::string problem = "Python 3.99 is not supported";
  const Folded profile = Profile({Workload("future_python"), "0.1"});
  EXPECT_TRUE(AlwaysThrough(profile, {"main", "spin"}));
  EXPECT_GT(profile.Share([&](const FoldedStack& stack) { return stack.Mentions(problem); }), 0.9) << profile;
  EXPECT_THAT(daemon->Profctl({"status"}).out, testing::AllOf(HasSubstr(problem), HasSubstr("use Python 3.9 to")));
  const Outcome top = daemon->Profctl({"top", "--cgroup", cgroup->path()});
  EXPECT_THAT(top.out + top.err, HasSubstr("no script frames: " + problem + "; use"));
}

TEST(PythonBeforeTheDaemon, IsNamedRunningAndAsleep) {
  PROFD_REQUIRE_BPF();
  Daemon daemon({.yaml = std::string(kFastSampling), .start = false});
  const Cgroup busy(daemon.cgroup(), "busy");
  const Cgroup stuck(daemon.cgroup(), "stuck");
  Child shop = busy.Start({kPython, PythonScript("shop.py"), "2", "wait"}, {.interactive = true});
  const Child sleeper = stuck.Start({kPython, PythonScript("stuck.py")});
  ASSERT_TRUE(shop.WaitForOutput("ready") && sleeper.WaitForOutput("ready"));
  daemon.Start();
  daemon.Dump();  // by now, its runtime is known
  shop.Send("\n");
  const Truth truth = ParseTruth(shop.Wait().out);
  ExpectShopsShares(daemon.Dump({"--cgroup", busy.path()}), truth);

  const Folded blocked = daemon.Dump({"--cgroup", stuck.path(), "--type", "blocked", "--idle"});
  const double quarter = blocked.Total() / 4.0;
  EXPECT_NEAR(blocked.Under("stuck.py:take_[j]"), 2 * quarter, 0.1 * quarter) << blocked;
  EXPECT_NEAR(blocked.Under("stuck.py:nap_[j]"), quarter, 0.1 * quarter) << blocked;
  EXPECT_NEAR(blocked.Under("thread.py:_worker_[j]"), quarter, 0.1 * quarter) << blocked;
  const Command waits = {"--cgroup", stuck.path(), "--type", "blocked"};
  const Folded locked = daemon.Dump(Concat(waits, {"--reason", "lock"}));
  EXPECT_EQ(locked.Under("stuck.py:take_[j]"), locked.Total()) << locked;
  const std::string table = daemon.Profctl(Concat({"top"}, waits)).out;
  EXPECT_THAT(table, testing::ContainsRegex("FUNCTION\n[^\n]* stuck.py:take\n")) << "in the first row";
  EXPECT_THAT(table, testing::ContainsRegex("[0-9] m?s +futures/ +thread.py:_worker"));  // in the column of idle time
  EXPECT_THAT(table, testing::ContainsRegex("- +python/ +stuck.py:take"));
}

TEST(RuntimePrograms, AreLoadedOnlyOnceARuntimeIsSeenAndThenCountNothingTwice) {
  PROFD_REQUIRE_BPF();
  const Daemon daemon({.yaml = std::string(kFastSampling)});
  ASSERT_TRUE(daemon.cgroup().Run({Workload("busy"), "0.05"}).ok());
  daemon.Dump();
  EXPECT_THAT(daemon.Profctl({"status", "--json"}).out, HasSubstr("loaded when a runtime is first seen"));

  const Cgroup native(daemon.cgroup(), "native");
  Child waits = native.Start({Workload("waits"), "2"});
  ShowARuntime(daemon);
  EXPECT_THAT(daemon.Profctl({"status", "--json"}).out, HasSubstr("captured in BPF"));
  const Truth truth = ParseTruth(waits.Wait().out);
  const Folded woken = daemon.Dump({"--cgroup", native.path(), "--type", "offcpu", "--wakers"});
  EXPECT_NEAR(woken.UnderPath({"wait_on_socket", "--", "feed_socket"}), truth.at("wait_on_socket"),
              0.1 * truth.at("wait_on_socket"))
      << woken;
}

TEST(PythonTurnedOff, KeepsItsNativeFrames) {
  PROFD_REQUIRE_BPF();
  const Daemon daemon({.yaml = std::string(kFastSampling) + "runtimes:\n  except: [python]\n"});
  ASSERT_TRUE(daemon.cgroup().Run({kPython, PythonScript("churn.py"), "10"}).ok());
  const Folded profile = daemon.Dump();
  EXPECT_GT(profile.Under("_PyEval_EvalFrameDefault"), 100'000) << profile;
  EXPECT_EQ(profile.Sum([](const FoldedStack& stack) { return stack.Mentions(".py:"); }), 0) << profile;
}

}  // namespace
}  // namespace profd::test
