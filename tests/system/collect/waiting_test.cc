#include <thread>

#include "tests/system/collect/reports.h"

namespace profd::test {
namespace {

using Waiting = Collecting;

TEST_F(Waiting, EachWaitIsUnderItsCallerWithItsReasonAndWaker) {
  const Daemon daemon;
  const Truth truth = ParseTruth(daemon.cgroup().Run({Workload("waits"), "6"}).out);
  const Folded waits = daemon.Dump({"--type", "offcpu", "--comm", "waits"});
  ASSERT_EQ(truth.size(), 5);
  for (const auto& [caller, time] : truth) EXPECT_THAT(waits.Under(caller), Within(10, time)) << caller << waits;

  const Folded socket = daemon.Dump({"--type", "offcpu", "--focus", "wait_on_socket", "--wakers"});
  EXPECT_GE(socket.Share([](const FoldedStack& stack) { return stack.HasInOrder({"--", "feed_socket", "waits"}); }),
            0.9)
      << socket;
  const Folded timer = daemon.Dump({"--type", "blocked", "--focus", "wait_on_timer", "--wakers"});
  EXPECT_GE(timer.Share([](const FoldedStack& stack) { return stack.leaf() == "[timer]"; }), 0.9) << timer;

  const json threads = JsonOf(daemon, {"threads", "--comm", "waits"});
  EXPECT_EQ(RowOfThread(threads, "napper").at("reason"), "sleep");
  EXPECT_EQ(RowOfThread(threads, "reader").at("reason"), "network");
  EXPECT_EQ(RowOfThread(threads, "stuck").at("reason"), "lock");
}

TEST_F(Waiting, AThreadThatWasStuckBeforeTheDaemonHoldsAllTheTimeSince) {
  Daemon daemon({.start = false});
  const Child workload = daemon.cgroup().Start({Workload("waits"), "600"});
  const Command threads = {"ps", "-L", "-o", "state=,comm=", "-p", std::to_string(workload.pid())};
  ASSERT_TRUE(WaitUntil([&] { return OutputOf(threads).find("S stuck") != std::string::npos; }));
  daemon.Start();
  for (int slice = 0; slice < 3; ++slice) {
    std::this_thread::sleep_for(std::chrono::milliseconds(300));
    EXPECT_GT(daemon.Dump({"--type", "blocked"}).Under("wait_forever"), 0);
  }
  ASSERT_TRUE(daemon.Profctl({"pause"}).ok());
  const Folded stuck = daemon.Dump({"--type", "wall", "--thread", "stuck"});
  EXPECT_EQ(stuck.Under("wait_forever"), stuck.Total()) << stuck;
  EXPECT_THAT(stuck.Total(), Within(2, JsonOf(daemon, {"top"}).at("observed_us")));
}

TEST_F(Waiting, ThreadTotalsAgreeWithTheThreadsOwnClocks) {
  const Daemon daemon;
  const Truth truth = ParseTruth(daemon.cgroup().Run({Workload("rivals"), "3"}).out);
  const json threads = JsonOf(daemon, {"threads", "--comm", "rivals"});
  for (const std::string name : {"left", "right", "dozer"}) {
    const json row = RowOfThread(threads, name);
    const int64_t running = row.at("cpu_us");
    const int64_t runnable = row.at("runnable_us");
    const int64_t blocked = row.at("blocked_us");
    EXPECT_THAT(running + runnable + blocked, Within(1, truth.at(name + "_life"))) << row;
    EXPECT_THAT(running, Within(name == "dozer" ? 5 : 1, truth.at(name + "_cpu"))) << row;
    EXPECT_THAT(daemon.Dump({"--type", "wall", "--thread", name}).Total(), Within(1, running + runnable + blocked));
    if (name == "dozer") continue;
    // Half, unless something else wants that CPU too.
    EXPECT_THAT(runnable, Within(2, truth.at(name + "_life") - truth.at(name + "_cpu"))) << row;
    EXPECT_GT(runnable * 100, truth.at(name + "_life") * 45) << row;
    EXPECT_EQ(row.at("reason"), "preempted");
  }
}

TEST_F(Waiting, ThousandsOfWakingThreadsLoseNoTimeAndStayWithinTheBudget) {
  const Daemon daemon;
  const Truth truth = ParseTruth(daemon.cgroup().Run({Workload("crowd"), "5", "5000", "wake"}).out);
  const Folded waits = daemon.Dump({"--type", "offcpu", "--comm", "crowd"});
  int64_t all = 0;
  for (const std::string site : {"nap_long", "nap_medium", "nap_short"}) all += truth.at(site);
  EXPECT_GE(waits.Total(), all);
  for (const std::string site : {"nap_long", "nap_medium", "nap_short"}) {
    EXPECT_NEAR(static_cast<double>(waits.Under(site)) / static_cast<double>(all),
                static_cast<double>(truth.at(site)) / static_cast<double>(all), 0.1)
        << site << waits;
  }
  EXPECT_LT(waits.Under("[not sampled]") * 100, all) << waits;
  EXPECT_GE(daemon.Dump({"--comm", "crowd"}).Total() * 100, truth.at("cpu") * 97);
  EXPECT_LT(JsonOf(daemon, {"status"}).at("wait_stacks"), 6000);  // of 150,000 waits and as many wakers
}

TEST_F(Waiting, AWaitInProgressForAKernelMutexIsForALock) {
  const Daemon daemon;
  const Child readers = daemon.cgroup().Start({Workload("terminal_readers")});
  const auto reasons = [&] { return JsonOf(daemon, {"threads", "--thread", "reader"}).dump(); };
  EXPECT_TRUE(WaitUntil([&] { return reasons().find(R"("reason":"lock")") != std::string::npos; })) << reasons();
}

TEST_F(Waiting, ProgramsThatHadOnePidAreListedApart) {
  const Daemon daemon;
  ASSERT_TRUE(daemon.cgroup().Run({"sh", "-c", "sleep 0.3; exec true"}).ok());
  const json threads = JsonOf(daemon, {"threads"});
  EXPECT_GT(RowOfThread(threads, "sh").at("blocked_us"), 250'000);
  EXPECT_EQ(RowOfThread(threads, "true").at("pid"), RowOfThread(threads, "sh").at("pid"));
}

}  // namespace
}  // namespace profd::test
