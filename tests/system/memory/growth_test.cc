#include <nlohmann/json.hpp>

#include "tests/support/requirements.h"
#include "tests/system/memory/grower_checks.h"

namespace profd::test {
namespace {

using testing::HasSubstr;

class Growth : public testing::Test {
  void SetUp() override { PROFD_REQUIRE_BPF(); }
};

TEST_F(Growth, WhatIsKeptHasItsStackAndWhatIsOlderHasNone) {
  Daemon daemon({.http = true, .start = false});
  const Child older = daemon.cgroup().Start({Workload("grower"), "1"}, {.interactive = true});
  ASSERT_TRUE(older.WaitForOutput("ready"));
  daemon.Start();
  Child grower = daemon.cgroup().Start({Workload("grower")}, {.interactive = true});
  ASSERT_TRUE(grower.WaitForOutput("ready"));
  ExpectGrowersMemory(daemon, grower.pid());

  const Folded unknown = MemoryOf(daemon, older.pid());
  EXPECT_NEAR(unknown.Under("[not sampled]"), ResidentBytesOfProcess(older.pid()), 4 * kMebibyte) << unknown;
  EXPECT_EQ(unknown.stacks.size(), 1) << unknown;

  const std::string metrics = OutputOf({"curl", "-sS", daemon.Url("/metrics")});
  const size_t series = metrics.find("\nprofd_unit_memory_bytes{");
  ASSERT_NE(series, std::string::npos) << metrics;
  EXPECT_NEAR(std::stod(metrics.substr(metrics.find("} ", series) + 2)),
              ResidentBytesOfProcess(older.pid()) + ResidentBytesOfProcess(grower.pid()), 8 * kMebibyte);

  const pid_t pid = grower.pid();
  grower.CloseInput();
  grower.Wait();
  EXPECT_EQ(MemoryOf(daemon, pid).Total(), 0);
  EXPECT_THAT(daemon.Profctl({"top", "--killed"}).err, HasSubstr("ended no selected process"));
}

// It takes 60 MiB in `function` once it gets a line of input.
void ExpectGrowthIn(const std::string& function, const Daemon& daemon, const Command& command) {
  const Child child = daemon.cgroup().Start(command, {.interactive = true});
  ASSERT_TRUE(child.WaitForOutput("ready"));
  const std::string pid = std::to_string(child.pid());
  const auto has_script_frames = [](const FoldedStack& stack) { return stack.Mentions("_[j]"); };
  ASSERT_TRUE(WaitUntil([&] { return daemon.Dump({"--type", "wall", "--pid", pid}).Sum(has_script_frames) > 0; }));
  const std::string before = daemon.dir().Path("before.pprof");
  ASSERT_TRUE(daemon.Profctl({"dump", "--type", "memory", "--pid", pid, "-o", before}).ok());
  child.Send("\n");
  ASSERT_TRUE(child.WaitForOutput("grown"));

  const Outcome diff =
      daemon.Profctl({"diff", "--type", "memory", "--pid", pid, "--baseline", before, "--format", "json"});
  ASSERT_TRUE(diff.ok()) << diff;
  const nlohmann::json first = nlohmann::json::parse(diff.out).at("rows").at(0);
  EXPECT_THAT(first.at("name").get<std::string>(), HasSubstr(function)) << diff;
  EXPECT_NEAR(first.at("self_after_bytes").get<double>(), 60 * kMebibyte, 0.15 * 60 * kMebibyte) << diff;
}

TEST_F(Growth, PythonAndJavaNameTheirOwnFunction) {
  PROFD_REQUIRE(Exists(Workload("java")), "default-jdk-headless is not installed");
  const Daemon daemon;
  ExpectGrowthIn("remember_order", daemon, {"/usr/bin/python3", SourcePath("tests/workloads/python/grows.py")});
  ExpectGrowthIn("Grows.rememberOrder", daemon,
                 {"/usr/bin/java", "-XX:+UseSerialGC", "-Xms1g", "-cp", Workload("java"), "Grows"});
}

TEST_F(Growth, WithoutStacksTheTotalsStay) {
  const Daemon daemon({.yaml = "memory: {stacks: false}"});
  const Child grower = daemon.cgroup().Start({Workload("grower"), "1"}, {.interactive = true});
  ASSERT_TRUE(grower.WaitForOutput("ready"));
  const Folded held = MemoryOf(daemon, grower.pid());
  EXPECT_NEAR(held.Under("[not sampled]"), ResidentBytesOfProcess(grower.pid()), 4 * kMebibyte) << held;
}

}  // namespace
}  // namespace profd::test
