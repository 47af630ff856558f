#include <sstream>

#include "tests/system/collect/reports.h"

namespace profd::test {
namespace {

using testing::HasSubstr;
using Stalls = Collecting;

// Each wait that the workload timed is listed once, with its holder. Gives their number.
int ExpectEachFreeze(const json& rows, const Outcome& workload, const std::string& culprit) {
  std::istringstream lines(workload.out);
  int count = 0;
  std::string word;
  for (int64_t tid = 0, start = 0, length = 0; lines >> word >> tid >> start >> length; ++count) {
    json matches = json::array();
    for (const json& row : rows) {
      if (row.at("tid") == tid && std::abs(row.at("start_us").get<int64_t>() - start) < 10'000) matches.push_back(row);
    }
    EXPECT_EQ(matches.size(), 1) << "thread " << tid << " at " << start << " in " << rows.dump(1);
    for (const json& row : matches) {
      EXPECT_THAT(row.at("duration_us").get<int64_t>(),
                  Within(15, length));  // its own clock has the wait for a CPU too
      EXPECT_EQ(row.at("function"), "handle_request");
      EXPECT_THAT(row.at("cause").back().get<std::string>(), HasSubstr(culprit)) << row.dump(1);
    }
  }
  return count;
}

TEST_F(Stalls, EachFreezeIsListedAfterARestartAndWhyNamesWhatTheHolderDid) {
  Daemon daemon;
  const Cgroup sleeping(daemon.cgroup(), "sleeping.service");
  const Cgroup computing(daemon.cgroup(), "computing.service");
  Child sleeper = sleeping.Start({Workload("freezes"), "sleep"});
  const Outcome computed = computing.Run({Workload("freezes"), "cpu"});
  const Outcome slept = sleeper.Wait();
  daemon.cgroup().Run({"sh", "-c", "ulimit -c 0; kill -SEGV $$"});
  ASSERT_TRUE(daemon.Stop().ok());
  daemon.Start();

  for (const auto& [unit, outcome, culprit] :
       {std::tuple("sleeping", slept, "flush_snapshot"), std::tuple("computing", computed, "rehash_table")}) {
    const json rows = JsonOf(daemon, {"stalls", "--unit", unit, "--reason", "lock", "--over", "150ms"}).at("rows");
    EXPECT_EQ(ExpectEachFreeze(rows, outcome, culprit), 8);
    EXPECT_EQ(rows.size(), 8);
    const json first = JsonOf(daemon, {"why", "--unit", unit}).at("findings").at(0);
    EXPECT_EQ(first.at("function"), culprit) << first;
    EXPECT_THAT(daemon.Profctl({"stalls", "--unit", unit}).out, HasSubstr(culprit));
  }
  EXPECT_THAT(daemon.Profctl({"why", "--comm", "sh"}).out, HasSubstr("was killed by SIGSEGV"));
}

TEST_F(Stalls, ARecordingHasThemAndAWaitInProgressIsListed) {
  const Recording recording({Workload("freezes"), "sleep"});
  const json rows = JsonOf(recording, {"stalls", "--reason", "lock", "--over", "150ms"}).at("rows");
  EXPECT_EQ(ExpectEachFreeze(rows, recording.outcome(), "flush_snapshot"), 8);

  const Daemon daemon;
  const Child stuck = daemon.cgroup().Start({Workload("wait_sites")});
  json open;
  ASSERT_TRUE(WaitUntil([&] {
    open = JsonOf(daemon, {"stalls", "--thread", "deadlock1", "--reason", "lock", "--over", "100ms"}).at("rows");
    return !open.empty();
  }));
  EXPECT_EQ(open.size(), 1);
  EXPECT_EQ(open.at(0).at("ongoing"), true);
  EXPECT_THAT(daemon.Profctl({"stalls", "--thread", "deadlock1"}).out, testing::ContainsRegex(">[0-9.]+ m?s +lock"));
}

}  // namespace
}  // namespace profd::test
