#include <thread>

#include "tests/support/postgres.h"
#include "tests/support/quota.h"
#include "tests/system/collect/reports.h"

namespace profd::test {
namespace {

using namespace std::chrono_literals;
using Reasons = Collecting;

json BlockedRows(const Daemon& daemon, const Command& arguments) {
  return JsonOf(daemon, Concat({"top", "--type", "blocked"}, arguments)).at("rows");
}

bool IsIdle(const json& row) { return row.value("idle_us", 0.0) > 0.9 * row.at("self_us").get<double>(); }

// "lock", or "poll, idle": the verdict on most of the selection's blocked time.
std::string Verdict(const Daemon& daemon, const Command& selection) {
  const json rows = BlockedRows(daemon, Concat({"--by", "reason"}, selection));
  const auto longest = std::ranges::max_element(rows, {}, [](const json& row) { return row.at("self_us"); });
  return longest == rows.end() ? "" : longest->at("name").get<std::string>() + (IsIdle(*longest) ? ", idle" : "");
}

Child StartResting(const Daemon& daemon, const Command& command, std::string_view ready = "ready") {
  Child child = daemon.cgroup().Start(command, {.directory = daemon.dir().path()});
  EXPECT_TRUE(child.WaitForOutput(ready)) << command.front();
  return child;
}

TEST_F(Reasons, AQuotaIsNamedAndHasTheKernelsThrottledTime) {
  PROFD_REQUIRE(CpuQuota::Available(), "no cgroup hierarchy offers the cpu controller");
  ExpectAQuotaToBeNamedAndToHaveTheKernelsThrottledTime();
}

TEST_F(Reasons, UserFramesTellLocksFromConditionsAndIdleThreadsFromStuckOnes) {
  for (const std::string& program : {Workload("wait_sites_rust"), Workload("resting_go"), {"/usr/bin/redis-server"}}) {
    PROFD_REQUIRE(Exists(program), program + " is missing");
  }
  Daemon daemon({.start = false});
  const Child native = StartResting(daemon, {Workload("wait_sites")});
  const Child rust = StartResting(daemon, {Workload("wait_sites_rust")});
  const Child go = StartResting(daemon, {Workload("resting_go")});
  const Child redis = StartResting(
      daemon, {"/usr/bin/redis-server", "--port", "0", "--unixsocket", "redis.sock", "--save", ""}, "eady to accept");
  daemon.Start();
  std::this_thread::sleep_for(1s);
  ASSERT_TRUE(daemon.Profctl({"pause"}).ok());

  const auto expect = [&](const char* process, const std::map<std::string, std::string>& verdicts) {
    for (const auto& [thread, verdict] : verdicts) {
      const Command selection = {"--comm", process, "--thread", thread};
      EXPECT_EQ(Verdict(daemon, selection), verdict) << daemon.Dump(Concat({"--type", "blocked"}, selection));
    }
  };
  expect("wait_sites", {{"deadlock1", "lock"},
                        {"deadlock2", "lock"},
                        {"rwlock", "lock"},
                        {"signal", "condition"},
                        {"future", "condition"},
                        {"semaphore", "condition"},
                        {"reply", "network"},
                        {"retry", "sleep"},
                        {"accept", "network, idle"},
                        {"event_loop", "poll, idle"},
                        {"pool", "condition, idle"},
                        {"wait_sites", "sleep, idle"}});
  expect("wait_sites_rust",
         {{"mutex", "lock"}, {"rwlock", "lock"}, {"condvar", "condition"}, {"channel", "condition"}});
  EXPECT_EQ(BlockedRows(daemon, {"--comm", "wait_sites"}).at(0).at("name"), "deadlock");
  for (const char* process : {"resting_go", "redis-server"}) {
    EXPECT_TRUE(IsIdle(BlockedRows(daemon, {"--by", "process", "--comm", process}).at(0)))
        << daemon.Dump({"--type", "blocked", "--comm", process});
  }
}

TEST_F(Reasons, SessionsThatQueueForARowInPostgresqlWaitForALock) {
  PROFD_REQUIRE(Postgres::Installed(), "postgresql is not installed");
  Daemon daemon({.start = false});
  const Postgres server(daemon.cgroup());
  const std::vector<Child> sessions = server.QueueForTheRow();
  daemon.Start();
  std::this_thread::sleep_for(1s);
  ASSERT_TRUE(daemon.Profctl({"pause"}).ok());

  const json top = JsonOf(daemon, {"top", "--type", "blocked", "--by", "reason", "--comm", "postgres"});
  const Folded stacks = daemon.Dump({"--type", "blocked", "--comm", "postgres"});
  const json& rows = top.at("rows");
  EXPECT_EQ(rows.at(0).at("name"), "lock") << stacks;
  EXPECT_EQ(rows.at(0).value("idle_us", 0), 0);
  EXPECT_THAT(rows.at(0).at("self_us").get<int64_t>(), Within(10, 4 * top.at("observed_us").get<int64_t>()));
  EXPECT_TRUE(std::all_of(rows.begin() + 1, rows.end(), IsIdle)) << top << stacks;
}

}  // namespace
}  // namespace profd::test
