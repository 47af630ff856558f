#include <csignal>
#include <nlohmann/json.hpp>

#include "tests/support/guest.h"
#include "tests/system/memory/grower_checks.h"

namespace profd::test {
namespace {

using Memory = GuestTest;
using testing::HasSubstr;

void ExpectTheKillToBeExplained(const Daemon& daemon, const Cgroup& limited, pid_t victim) {
  const Outcome why = daemon.Profctl({"why", "--json"});
  ASSERT_TRUE(why.ok()) << why;
  const nlohmann::json findings = nlohmann::json::parse(why.out).at("findings");
  EXPECT_EQ(std::ranges::count(findings, "oom_kill", [](const auto& each) { return each.at("kind"); }), 1) << why;
  const nlohmann::json& finding = findings.at(0);
  EXPECT_EQ(finding.at("function"), "leak_session") << why;
  EXPECT_EQ(finding.at("pid"), victim);
  EXPECT_THAT(finding.at("text").get<std::string>(),
              testing::AllOf(HasSubstr(limited.path() + " reached its limit of 48.0 MiB"),
                             HasSubstr("Another process was killed with it")));

  const std::string advice = finding.at("command").get<std::string>().substr(std::string("profctl").size());
  const Outcome top = RunCommand(Concat({"sh", "-c", "exec \"$@\"" + advice, "sh"}, daemon.ProfctlCommand({})));
  EXPECT_THAT(top.out, HasSubstr("leak_session")) << top;
  const Folded held = daemon.Dump({"--killed"});
  EXPECT_NEAR(held.Total(), 47 * kMebibyte, 2 * kMebibyte) << held;
  EXPECT_GT(held.Under("leak_session"), 38 * kMebibyte) << held;
}

// swapoff reads the pages back in its own process, so a stack that they still had would be one that outlived its page.
void ExpectSwappedPagesToLoseTheirStacks(const Daemon& daemon, const Cgroup& cgroup, pid_t pid) {
  OutputOf({"sh", "-ec", "modprobe zram; echo 1G > /sys/block/zram0/disksize; mkswap /dev/zram0; swapon /dev/zram0"});
  const auto with_stacks = [&] {
    const Folded held = MemoryOf(daemon, pid);
    EXPECT_NEAR(held.Total(), ResidentBytesOfProcess(pid), 4 * kMebibyte);
    return held.Under("main");
  };
  const int64_t before = ResidentBytesOfProcess(pid);
  WriteText(cgroup.Directory() + "/memory.reclaim", "48M");
  const int64_t left = ResidentBytesOfProcess(pid);
  EXPECT_LT(left, before - 32 * kMebibyte);
  OutputOf({"swapoff", "/dev/zram0"});
  EXPECT_NEAR(with_stacks(), left, 16 * kMebibyte);
}

TEST_F(Memory, AKillIsExplainedAfterARestartAndStacksFollowTheirPages) {
  WriteText(CgroupMount() + "/cgroup.subtree_control", "+memory");
  WriteText(CgroupMount() + "/cgroup.procs", "0");  // no other cgroup can both hold us and pass the controller on
  Daemon daemon;
  WriteText(daemon.cgroup().Directory() + "/cgroup.subtree_control", "+memory");
  if (GuestKernel() != "6.1") {  // it is slow under emulation, and the newer kernel has more kinds of page
    const Cgroup roomy(daemon.cgroup(), "roomy");
    const Child grower = roomy.Start({Workload("grower"), "1"}, {.interactive = true});
    ASSERT_TRUE(grower.WaitForOutput("ready"));
    WriteText("/proc/sys/vm/compact_memory", "1");
    ExpectGrowersMemory(daemon, grower.pid());
    ExpectSwappedPagesToLoseTheirStacks(daemon, roomy, grower.pid());
  }
  const Cgroup limited(daemon.cgroup(), "limited");
  WriteText(limited.Directory() + "/memory.max", "48M");
  WriteText(limited.Directory() + "/memory.oom.group", "1");  // as Kubernetes does
  const Cgroup inner(limited, "inner");
  const Child bystander = inner.Start({"sleep", "600"});
  Child leak = inner.Start({Workload("leak")});
  const pid_t victim = leak.pid();
  ASSERT_EQ(leak.Wait().status, 128 + SIGKILL);
  daemon.Stop();
  daemon.Start();
  ExpectTheKillToBeExplained(daemon, limited, victim);
}

}  // namespace
}  // namespace profd::test
