#include "tests/support/guest.h"
#include "tests/system/collect/reports.h"

namespace profd::test {
namespace {

using HardwareCounters = GuestTest;

TEST_F(HardwareCounters, FollowAThreadFromCpuToCpu) {
  const Daemon daemon({.yaml = "counters: [cycles]"});
  const Truth truth = ParseTruth(daemon.cgroup().Run({Workload("wander"), "100"}).out);
  const json threads = JsonOf(daemon, {"threads", "--comm", "wander"});
  const json row = RowOfThread(threads, "wanderer");
  EXPECT_THAT(row.at("migrations").get<int64_t>(), Within(5, truth.at("moves")));
  EXPECT_THAT(row.at("counters").at("cycles").get<int64_t>(), Within(3, truth.at("cycles")));
  EXPECT_GT(RowOfThread(threads, "neighbour").at("counters").at("cycles"), 0);
}

// The emulated CPU has a cycle in each nanosecond.
TEST_F(HardwareCounters, CyclesAreSampledUnderTheCodeThatTookThem) {
  const Recording recording({Workload("split"), "1"}, {"-e", "cycles"});
  const Folded cycles = recording.Dump();
  for (const std::string leaf : {"shallow_leaf", "callback_leaf", "deep_leaf"}) {
    EXPECT_THAT(cycles.UnderPath({"start_thread", "worker", leaf}), Within(20, 1000 * recording.truth().at(leaf)))
        << leaf << cycles;
  }
  EXPECT_EQ(JsonOf(recording, {"top"}).at("measure"), "cycles");
}

TEST_F(HardwareCounters, DoctorFindsThem) {
  EXPECT_THAT(RunCommand({ProfctlPath(), "doctor"}).out, testing::ContainsRegex("\nok +hardware counters"));
}

}  // namespace
}  // namespace profd::test
