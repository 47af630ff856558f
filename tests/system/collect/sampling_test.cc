#include <cmath>
#include <csignal>
#include <thread>

#include "tests/system/collect/reports.h"

namespace profd::test {
namespace {

using Sampling = Collecting;

TEST_F(Sampling, ARecordingDividesTimeAsTheWorkloadDid) {
  const Recording recording({Workload("split"), "2"}, {"-F", "997"});
  const Folded worker = recording.Dump({"--thread", "split-worker", "--ignore", R"(^\[softirq)"});  // others' I/O
  int64_t all = 0;
  for (const auto& [path, time] : recording.truth()) all += time;
  for (const auto& [path, time] : recording.truth()) {
    EXPECT_NEAR(worker.Share([&](const FoldedStack& stack) { return stack.Has(path); }),
                static_cast<double>(time) / static_cast<double>(all), 0.03)
        << path << worker;
  }
  EXPECT_GE(worker.Share([](const FoldedStack& stack) { return stack.Has("start_thread") && !stack.Truncated(); }),
            0.99)
      << worker;
  const Folded deep = worker.Where([](const FoldedStack& stack) { return stack.Has("deep_leaf"); });
  EXPECT_GE(deep.Share([](const FoldedStack& stack) { return stack.Count("descend") == 200; }), 0.99) << deep;
}

TEST_F(Sampling, JobsThatRunOnceASecondAreSampledInAllTheirParts) {
  constexpr int kJobs = 16;
  const Daemon daemon;
  ASSERT_TRUE(daemon.cgroup().Run({Workload("periodic"), "8"}).ok());
  const Folded samples = daemon.Dump({"--value", "samples", "--threads", "--comm", "periodic"});
  // A job has about 8 samples, and by chance all fall in one half once in 128 times. With a fixed timer, all would.
  int one_sided = 0;
  for (int job = 0; job < kJobs; ++job) {
    const std::string name = "job" + std::to_string(job);
    if (samples.UnderPath({name, "first_half"}) == 0 || samples.UnderPath({name, "second_half"}) == 0) ++one_sided;
  }
  EXPECT_LE(one_sided, kJobs / 2) << samples;
  // Jobs of one second share a stretch of the timer, which can double the variance.
  const int64_t first = samples.Under("first_half");
  const int64_t all = first + samples.Under("second_half");
  EXPECT_NEAR(first, all / 2.0, 4 * std::sqrt(all * 2) / 2) << samples;
}

TEST_F(Sampling, NoSampleIsLostWithEveryCoreBusy) {
  const Daemon daemon;
  const Truth truth = ParseTruth(daemon.cgroup().Run({Workload("busy"), "2"}).out);
  ASSERT_TRUE(daemon.Profctl({"pause"}).ok());
  const json status = JsonOf(daemon, {"status"});
  ExpectEverySampleAccountedFor(status);
  EXPECT_EQ(SamplesLost(status), 0);
  EXPECT_EQ(status.at("samples_reported"), daemon.Dump({"--value", "samples"}).Total());
  EXPECT_THAT(daemon.Dump({"--value", "samples"}).OfProcess("busy").Total(),
              Within(20, truth.at("cpu") * 49 / 1000000));
  EXPECT_THAT(daemon.Dump().OfProcess("busy").Total(), Within(3, truth.at("cpu")));
}

TEST_F(Sampling, ProcessesOutsideTheScopeLeaveNoTrace) {
  const Daemon daemon({.yaml = "sampling: {frequency: 499}"});
  Child outsider({Workload("split"), "0.5"});
  ASSERT_TRUE(daemon.cgroup().Run({Workload("waits"), "0.5"}).ok());
  ASSERT_TRUE(outsider.Wait().ok());
  const Folded all = daemon.Dump({"--type", "wall", "--wakers"});
  EXPECT_GT(all.Under("wait_on_timer"), 0);
  EXPECT_EQ(all.Sum([](const FoldedStack& stack) { return stack.Has("split") || stack.Has("shallow_leaf"); }), 0);
  const json inside = JsonOf(daemon, {"threads", "--cgroup", daemon.cgroup().path()}).at("rows");
  EXPECT_GE(inside.size(), 5);
  EXPECT_EQ(JsonOf(daemon, {"threads", "--no-kthreads"}).at("rows"), inside);
}

TEST_F(Sampling, TimeStaysWithTheCgroupInWhichItWasSpent) {
  const Daemon daemon;
  const Cgroup first(daemon.cgroup(), "first");
  const Cgroup second(daemon.cgroup(), "second");
  Child workload = first.Start({Workload("split"), "1"});
  std::this_thread::sleep_for(std::chrono::milliseconds(500));
  WriteText(second.Directory() + "/cgroup.procs", std::to_string(workload.pid()));
  ASSERT_TRUE(workload.Wait().ok());
  for (const Cgroup* cgroup : {&first, &second}) {
    const int64_t used = cgroup->CpuMicroseconds();
    EXPECT_THAT(daemon.Dump({"--cgroup", cgroup->path()}).Total(), Within(10, used)) << cgroup->path();
  }
}

TEST_F(Sampling, ABurstLosesLittleAndKeepsTotalsRight) {
  const Daemon daemon;
  Child workload = daemon.cgroup().Start({Workload("busy"), "3"});
  ASSERT_TRUE(daemon.Profctl({"burst", "-F", "10000", "-d", "2s"}).ok());
  const Truth truth = ParseTruth(workload.Wait().out);
  const json status = JsonOf(daemon, {"status"});
  ExpectEverySampleAccountedFor(status);
  EXPECT_GT(status.at("samples_taken"), truth.at("cpu") / 100 / 3);
  EXPECT_LT(SamplesLost(status) * 100, status.at("samples_taken"));
  EXPECT_THAT(daemon.Dump().OfProcess("busy").Total(), Within(3, truth.at("cpu")));
  EXPECT_EQ(status.at("frequency_hz"), 49);
}

TEST_F(Sampling, ABurstEndsByItselfWhenItsClientDies) {
  const Daemon daemon;
  const Child client(daemon.ProfctlCommand({"burst", "-F", "1000", "-d", "1s"}));
  ASSERT_TRUE(client.WaitForOutput("Sampling at"));
  client.Signal(SIGKILL);
  EXPECT_TRUE(WaitUntil([&] { return JsonOf(daemon, {"status"}).at("frequency_hz") == 49; }));
  const Outcome too_fast = daemon.Profctl({"burst", "-F", "900000", "-d", "1s"});
  EXPECT_FALSE(too_fast.ok());
  EXPECT_THAT(too_fast.err, testing::HasSubstr("limit"));
  EXPECT_THAT(daemon.Profctl({"burst", "-F", "1000", "-d", "1d"}).err, testing::HasSubstr("at most 10 minutes"));
}

TEST_F(Sampling, ABurstGivesNoExtraWeightToWhatRanDuringIt) {
  const Daemon daemon({.yaml = "sampling: {frequency: 199}"});
  Child workload = daemon.cgroup().Start({Workload("phases"), "1"});
  ASSERT_TRUE(daemon.Profctl({"burst", "-F", "5000", "-d", "500ms"}).ok());
  const Truth truth = ParseTruth(workload.Wait().out);
  const Folded samples = daemon.Dump({"--value", "samples"});
  EXPECT_GT(samples.Under("first_phase"), 1.5 * samples.Under("second_phase")) << samples;
  const Folded profile = daemon.Dump();
  for (const auto& [phase, time] : truth) EXPECT_THAT(profile.Under(phase), Within(25, time)) << phase << profile;
}

TEST_F(Sampling, ABurstForOneProcessRaisesItsRateAndLeavesOthersAtTheirs) {
  const Daemon daemon;
  const Child target = daemon.cgroup().Start({Workload("split"), "600"});
  ASSERT_TRUE(
      daemon.Profctl({"burst", "-F", "5000", "-d", "60s", "--no-wait", "-p", std::to_string(target.pid())}).ok());
  ASSERT_TRUE(daemon.cgroup().Run({Workload("phases"), "0.5"}).ok());
  EXPECT_THAT(daemon.Dump({"--value", "samples"}).OfProcess("phases").Total(), Within(80, 49));
  // A tenth of the burst's rate, since the target also ran before it.
  const int64_t cpu_us = daemon.Dump().OfProcess("split").Total();
  EXPECT_GT(daemon.Dump({"--value", "samples"}).OfProcess("split").Total(), cpu_us * 500 / 1'000'000);
}

TEST_F(Sampling, TargetsThatCannotBeSampledAreNamed) {
  const Daemon daemon;
  const Cgroup outside;
  const Command burst = {"burst", "-F", "1000", "-d", "1s"};
  EXPECT_THAT(daemon.Profctl(Concat(burst, {"-p", "99999999"})).err, testing::HasSubstr("no process 99999999"));
  EXPECT_THAT(daemon.Profctl(Concat(burst, {"--cgroup", outside.path()})).err, testing::HasSubstr("outside"));
}

TEST_F(Sampling, ARecordingOfACgroupHasNoOtherWork) {
  const Cgroup cgroup;
  const Child idle = cgroup.Start({"sleep", "600"});
  const Folded wall = Recording({}, {"--cgroup", cgroup.path(), "-d", "300ms"}).Dump({"--type", "offcpu"});
  EXPECT_GT(wall.Total(), 0);
  EXPECT_EQ(wall.OfProcess("sleep").Total(), wall.Total()) << wall;
}

TEST_F(Sampling, EachOfAThreadsNamesHasItsOwnTimeAndStacks) {
  const Daemon daemon;
  const Truth truth = ParseTruth(daemon.cgroup().Run({Workload("job_names")}).out);
  const Folded long_job = daemon.Dump({"--thread", "long_job"});
  const Folded short_job = daemon.Dump({"--thread", "short_job"});
  EXPECT_THAT(long_job.Total(), Within(10, truth.at("long_job")));
  EXPECT_EQ(long_job.Under("do_short_job"), 0) << long_job;
  EXPECT_EQ(short_job.Under("do_long_job"), 0) << short_job;
  EXPECT_THAT(daemon.Dump({"--thread", "early", "--type", "wall"}).Total(), Within(10, truth.at("early")));
}

}  // namespace
}  // namespace profd::test
