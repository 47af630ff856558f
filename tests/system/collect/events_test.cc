#include "tests/system/collect/reports.h"

namespace profd::test {
namespace {

using Events = Collecting;

bool CountsCycles() { return ParseTruth(OutputOf({Workload("wander"), "1"})).contains("cycles"); }

TEST_F(Events, CountersFollowAThreadFromCpuToCpu) {
  const Daemon daemon({.yaml = "counters: [page-faults, context-switches]"});
  const Truth truth = ParseTruth(daemon.cgroup().Run({Workload("wander"), "100"}).out);
  const json threads = JsonOf(daemon, {"threads", "--comm", "wander"});
  const json row = RowOfThread(threads, "wanderer");
  EXPECT_THAT(row.at("counters").at("page-faults").get<int64_t>(), Within(1, truth.at("faults")));
  EXPECT_THAT(row.at("counters").at("context-switches").get<int64_t>(), Within(5, truth.at("switches")));
  EXPECT_THAT(row.at("switches").get<int64_t>(), Within(5, truth.at("switches")));
  EXPECT_THAT(row.at("migrations").get<int64_t>(), Within(5, truth.at("moves")));
  EXPECT_GT(RowOfThread(threads, "neighbour").at("counters").at("page-faults"), 1000);
}

TEST_F(Events, PageFaultsAreCountedUnderTheCodeThatTookThem) {
  const Recording recording({Workload("wander"), "400"}, {"-e", "page-faults"});
  const Folded faults = recording.Dump({"--thread", "wanderer"});
  for (const std::string caller : {"fault_often", "fault_seldom"}) {
    EXPECT_THAT(faults.Under(caller), Within(25, recording.truth().at(caller))) << caller << faults;
  }
  EXPECT_EQ(JsonOf(recording, {"top"}).at("measure"), "page_faults");
}

TEST_F(Events, SwitchesAndMigrationsHaveStacks) {
  const Recording switches({Workload("wander"), "100"}, {"-e", "context-switches"});
  EXPECT_THAT(switches.Dump({"--thread", "wanderer"}).Under("wanderer"), Within(10, switches.truth().at("switches")));
  const Recording moves({Workload("wander"), "100"}, {"-e", "migrations"});
  EXPECT_THAT(moves.Dump({"--thread", "wanderer"}).Under("wanderer"), Within(10, moves.truth().at("moves")));
}

TEST_F(Events, AHardwareEventWorksOrSaysWhyNot) {
  const TempDir dir;
  const Outcome outcome = RunCommand(
      {ProfctlPath(), "record", "-e", "cycles", "-o", dir.Path("out.pb.gz"), "--", Workload("split"), "0.2"});
  if (CountsCycles()) {
    EXPECT_TRUE(outcome.ok()) << outcome;
  } else {
    EXPECT_THAT(outcome.err, testing::HasSubstr("no hardware counter"));
  }
}

}  // namespace
}  // namespace profd::test
