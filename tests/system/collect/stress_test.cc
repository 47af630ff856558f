#include <csignal>
#include <thread>

#include "tests/support/memory.h"
#include "tests/system/collect/reports.h"

namespace profd::test {
namespace {

using Stress = Collecting;

constexpr int64_t kMemoryLimit = 64 << 20;

void ExpectSound(Daemon& daemon) {
  const json status = JsonOf(daemon, {"status"});
  ExpectEverySampleAccountedFor(status);
  EXPECT_LE(status.at("memory_bytes"), kMemoryLimit);
  EXPECT_LE(MemoryBytesOf(daemon.process().pid()), kMemoryLimit);
}

int64_t CpuMicrosecondsIn(const Daemon& daemon, const Cgroup& cgroup) {
  const json threads = JsonOf(daemon, {"threads", "--cgroup", cgroup.path()});
  int64_t sum = 0;
  for (const json& row : threads.at("rows")) sum += row.at("cpu_us").get<int64_t>();
  return sum;
}

TEST_F(Stress, StormsKeepTheirTimeAndLeaveTheDaemonSound) {
  Daemon daemon({.yaml = "limits: {memory: 64MiB}\nsampling: {frequency: 499}"});
  for (const std::string kind : {"execs", "binaries", "names"}) {
    const Cgroup cgroup(daemon.cgroup(), kind);
    ASSERT_TRUE(cgroup.Run({Workload("storm"), "1.5", kind, daemon.dir().path()}).ok());
    const int64_t booked = CpuMicrosecondsIn(daemon, cgroup);
    EXPECT_THAT(booked, Within(2, cgroup.CpuMicroseconds())) << kind;
    const Folded stacks = daemon.Dump({"--cgroup", cgroup.path()});
    EXPECT_GT(stacks.Under("main"), booked / 20) << kind << stacks;
    ExpectSound(daemon);
  }
}

TEST_F(Stress, TenThousandThreadsAreAllListed) {
  Daemon daemon({.yaml = "limits: {memory: 64MiB}"});
  const Child crowd = daemon.cgroup().Start({Workload("crowd"), "600", "10000", "sleep"});
  ASSERT_TRUE(crowd.WaitForOutput("started"));
  EXPECT_EQ(JsonOf(daemon, {"threads", "--comm", "crowd"}).at("rows").size(), 10001);
  ExpectSound(daemon);
}

TEST_F(Stress, TensOfThousandsOfDistinctStacksKeepTheirTimeWithinTheMemoryLimit) {
  Daemon daemon({.yaml = "limits: {memory: 64MiB, cpu: off}\nsampling: {frequency: 10000}"});
  const Truth truth = ParseTruth(daemon.cgroup().Run({Workload("storm"), "3", "stacks"}).out);
  const Folded stacks = daemon.Dump().OfProcess("storm");
  EXPECT_THAT(stacks.Total(), Within(3, truth.at("cpu")));
  EXPECT_GT(stacks.Under("storm_leaf"), stacks.Total() / 2) << stacks;
  EXPECT_GT(
      stacks.Where([](const FoldedStack& stack) { return stack.HasInOrder({"main", "storm_leaf"}); }).stacks.size(),
      500);
  ExpectSound(daemon);
}

TEST_F(Stress, OverTheCpuLimitTheRateFallsAndTotalsHold) {
  Daemon daemon({.yaml = "limits: {cpu: 0.001}\nsampling: {frequency: 5000}"});
  const Truth truth = ParseTruth(daemon.cgroup().Run({Workload("split"), "3.5"}).out);
  const json status = JsonOf(daemon, {"status"});
  EXPECT_LT(status.at("frequency_hz"), 5000);
  EXPECT_THAT(status.at("limited").dump(), testing::HasSubstr("limits.cpu"));
  EXPECT_THAT(daemon.Dump().Under("shallow_leaf"), Within(8, truth.at("shallow_leaf")));
}

TEST_F(Stress, AStoppedDaemonCountsWhatItMissedAndLosesNoTime) {
  Daemon daemon({.yaml = "sampling: {frequency: 10000}\nlimits: {cpu: off}"});
  Child workload = daemon.cgroup().Start({Workload("busy"), "3"});
  daemon.process().Signal(SIGSTOP);
  std::this_thread::sleep_for(std::chrono::seconds(2));
  daemon.process().Signal(SIGCONT);
  const Truth truth = ParseTruth(workload.Wait().out);
  EXPECT_GT(SamplesLost(JsonOf(daemon, {"status"})), 0);
  EXPECT_THAT(daemon.Log(), testing::HasSubstr("samples lost to ring_full"));
  EXPECT_THAT(daemon.Dump().OfProcess("busy").Total(), Within(3, truth.at("cpu")));
  ExpectSound(daemon);
}

TEST_F(Stress, ProcessesThatExitWhileTheRingIsFullKeepTheirTime) {
  Daemon daemon({.yaml = "sampling: {frequency: 10000}\nlimits: {memory: 64MiB, cpu: off}"});
  const Cgroup cgroup(daemon.cgroup(), "storm");
  ASSERT_TRUE(cgroup.Run({Workload("storm"), "0.1", "execs"}).ok());
  daemon.process().Signal(SIGSTOP);
  ASSERT_TRUE(cgroup.Run({Workload("storm"), "2", "execs"}).ok());
  const Cgroup late(daemon.cgroup(), "late");
  ASSERT_TRUE(late.Run({Workload("phases"), "0.1"}).ok());
  daemon.process().Signal(SIGCONT);
  const json status = JsonOf(daemon, {"status"});
  EXPECT_GT(SamplesLost(status), 0);
  EXPECT_EQ(status.at("incidents").at("thread_totals_lost"), 0);
  EXPECT_THAT(CpuMicrosecondsIn(daemon, cgroup), Within(2, cgroup.CpuMicroseconds()));
  EXPECT_THAT(CpuMicrosecondsIn(daemon, late), Within(2, late.CpuMicroseconds()));
  ExpectSound(daemon);
}

}  // namespace
}  // namespace profd::test
