#include "tests/support/requirements.h"
#include "tests/system/memory/grower_checks.h"

namespace profd::test {
namespace {

// It needs a CPU to itself.
TEST(Growth, AStormOfPagesPausesNewStacksAndSparesThoseThatThereAre) {
  PROFD_REQUIRE_BPF();
  const Daemon daemon;
  const auto grow = [&] {
    Child grower = daemon.cgroup().Start({Workload("grower"), "1"}, {.interactive = true});
    EXPECT_TRUE(grower.WaitForOutput("ready"));
    return grower;
  };
  const auto paused = [&] {
    return daemon.Profctl({"status"}).out.find("no stacks of new memory") != std::string::npos;
  };
  const Child before = grow();
  {
    const Child storm = daemon.cgroup().Start({"taskset", "--cpu-list", "0", Workload("faults"), "100000"});
    ASSERT_TRUE(WaitUntil(paused));
    const Child during = grow();
    const Folded held = MemoryOf(daemon, during.pid());
    EXPECT_NEAR(held.Under("[not sampled]"), ResidentBytesOfProcess(during.pid()), 4 * kMebibyte) << held;
  }
  ASSERT_TRUE(WaitUntil([&] { return !paused(); }));
  const Child after = grow();
  ExpectGrowersMemory(daemon, before.pid());
  ExpectGrowersMemory(daemon, after.pid());
}

}  // namespace
}  // namespace profd::test
