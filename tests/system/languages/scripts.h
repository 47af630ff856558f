#pragma once

#include <gmock/gmock.h>

#include "tests/support/files.h"
#include "tests/support/recording.h"
#include "tests/system/languages/paths.h"

// What the workloads of PHP and Ruby have in common.
namespace profd::test {

// The profile of a workload that was waiting for its input before the daemon started.
inline std::pair<Folded, Truth> ProfileAttached(const Command& command) {
  Daemon daemon({.yaml = std::string(kFastSampling), .start = false});
  Child child = daemon.cgroup().Start(command, {.interactive = true});
  EXPECT_TRUE(child.WaitForOutput("ready"));
  daemon.Start();
  daemon.Dump();  // by now, its runtime is known
  child.Send("\n");
  const Truth truth = ParseTruth(child.Wait().out);
  return {daemon.Dump(), truth};
}

// `prefix`job_N runs only under `prefix`lane_(N % 3), and nearly all time under a lane has a job's name.
inline void ExpectJobsInTheirLanes(const Folded& profile, const std::string& prefix) {
  const Folded lanes = profile.Where([&](const FoldedStack& stack) { return stack.Mentions(prefix + "lane_"); });
  int64_t named = 0;
  for (const FoldedStack& stack : lanes.stacks) {
    const auto job =
        std::ranges::find_if(stack.frames, [&](const auto& frame) { return frame.starts_with(prefix + "job_"); });
    if (job == stack.frames.end()) continue;
    named += stack.value;
    EXPECT_EQ(job[-1], prefix + "lane_" + std::to_string(std::stoi(job->substr(prefix.size() + 4)) % 3) + "_[j]")
        << *job;
  }
  PrintShare("named under churn", named, lanes.Total());
  EXPECT_GT(named, 0.97 * lanes.Total()) << profile;
  EXPECT_GT(named, 20'000) << profile;
}

inline void ExpectForgeryCostsOnlyNames(const Folded& profile) {
  EXPECT_TRUE(AlwaysThrough(profile, {"spin"}, {"main"}));
  EXPECT_GT(profile.UnderPath({"[more script frames]", "[unnamed script function]_[j]"}), 0) << profile;
}

inline void ExpectNativeFramesAnd(const std::string& problem, const Folded& profile, const Daemon& daemon) {
  EXPECT_TRUE(AlwaysThrough(profile, {"main", "spin"}));
  EXPECT_GT(profile.Sum([&](const FoldedStack& stack) { return stack.Mentions(problem); }), 0) << profile;
  EXPECT_EQ(profile.Sum([](const FoldedStack& stack) { return stack.Mentions("_[j]"); }), 0) << profile;
  EXPECT_THAT(daemon.Profctl({"status"}).out, testing::HasSubstr(problem));
}

}  // namespace profd::test
