#include "tests/support/daemon.h"

#include <gmock/gmock.h>

#include "profd/base/calendar.h"
#include "tests/support/requirements.h"
#include "tests/support/truth.h"
#include "tests/system/reports/profctl.h"

namespace profd::test {
namespace {

using nlohmann::json;
using testing::ContainsRegex;
using testing::HasSubstr;

class Commands : public testing::Test {
 protected:
  void SetUp() override {
    PROFD_REQUIRE_BPF();
    daemon.emplace(DaemonOptions{.yaml = "sampling: {frequency: 499}"});
  }

  std::string Ask(const Command& arguments) const { return OutputOf(daemon->ProfctlCommand(arguments)); }

  std::optional<Daemon> daemon;
};

TEST_F(Commands, AFileAnswersEveryQuestionAsTheDaemonDoes) {
  const Cgroup unit(daemon->cgroup(), "shop.service");
  Child split = unit.Start({Workload("split"), "0.4"});
  const std::string pid = std::to_string(split.pid());
  ASSERT_TRUE(daemon->cgroup().Run({Workload("waits"), "0.4"}).ok());
  ASSERT_TRUE(split.Wait().ok());
  Ask({"pause"});
  const std::string file = daemon->dir().Path("all.pprof");
  Ask({"dump", "--type", "wall", "--idle", "-o", file});

  const std::vector<Command> questions = {
      {"dump"},
      {"dump", "--value", "samples"},
      {"dump", "--type", "blocked", "--wakers", "--threads", "--no-kthreads"},
      {"dump", "--type", "wall", "--kthreads", "--idle"},
      {"dump", "--type", "offcpu", "--thread", "napper"},
      {"dump", "--type", "blocked", "--reason", "lock"},
      {"dump", "--type", "wall", "--pid", pid},
      {"dump", "--type", "wall", "--tid", pid},
      {"dump", "--unit", "shop", "--focus", "^descend$"},
      {"dump", "--cgroup", unit.path(), "--ignore", "descend"},
      {"dump", "--module", "split", "--cpu", "0-4095"},
      {"dump", "--charge", "cause"},
      {"top", "--by", "cpu"},
      {"top", "--by", "reason", "--type", "wall"},
      {"threads", "--comm", "waits"},
  };
  for (const Command& question : questions) {
    const std::string answer = Ask(question);
    EXPECT_NE(answer, "") << testing::PrintToString(question);
    EXPECT_EQ(Ask(Concat(question, {"--input", file})), answer) << testing::PrintToString(question);
  }
  const Folded of_unit = daemon->Dump({"--unit", "shop"});
  EXPECT_EQ(of_unit.OfProcess("split").Total(), daemon->Dump().OfProcess("split").Total());
  EXPECT_EQ(of_unit.OfProcess("waits").Total(), 0);
}

TEST_F(Commands, TopThreadsAndStatusGiveTheirFiguresAsTextAndAsJson) {
  EXPECT_THAT(daemon->Profctl({"top", "--since", "1h"}).err, HasSubstr("not running"));
  EXPECT_THAT(daemon->Profctl({"top"}).err, testing::Not(HasSubstr("not running")));
  const Truth truth = ParseTruth(daemon->cgroup().Run({Workload("split"), "0.5"}).out);
  const int64_t ran = truth.at("shallow_leaf") + truth.at("callback_leaf") + truth.at("deep_leaf");

  const json worker = RowOf(Ask({"top", "--json"}), "worker");
  EXPECT_NEAR(worker.at("total_us").get<int64_t>(), ran, 0.05 * ran);
  EXPECT_LT(worker.at("self_us").get<int64_t>(), 0.05 * ran);
  EXPECT_THAT(Ask({"top", "--by", "thread", "-n", "1", "--no-kthreads"}),
              ContainsRegex("THREAD\n[^\n]* split-worker\n"));
  EXPECT_THAT(Ask({"top", "--callers", "descend"}), ContainsRegex("CALLER\n[^\n]*100.0%  worker\n"));

  const json thread = RowOf(Ask({"threads", "--json"}), "split-worker", "thread");
  EXPECT_NEAR(thread.at("cpu_us").get<int64_t>(), ran, 0.05 * ran);
  EXPECT_EQ(thread.at("process"), "split");
  for (const char* field : {"pid", "tid", "runnable_us", "blocked_us", "switches", "migrations"}) {
    EXPECT_TRUE(thread.at(field).is_number_integer()) << field;
  }

  const json status = json::parse(Ask({"status", "--json"}));
  EXPECT_GT(status.at("samples_reported"), 100);
  EXPECT_GE(status.at("samples_taken"), status.at("samples_reported"));
  EXPECT_TRUE(status.at("samples_lost").is_object());
  EXPECT_THAT(Ask({"status"}), testing::AllOf(HasSubstr("499 Hz"), HasSubstr(daemon->cgroup().path())));
}

TEST_F(Commands, PauseLeavesAPhaseOutAndDiffComparesTheRangesAroundIt) {
  ASSERT_TRUE(daemon->cgroup().Run({Workload("split"), "0.3"}).ok());
  Ask({"pause"});
  EXPECT_THAT(Ask({"status"}), HasSubstr("paused"));
  const std::string paused = FormatRfc3339(WallNow());
  ASSERT_TRUE(daemon->cgroup().Run({Workload("waits"), "0.1"}).ok());
  const std::string resumed = FormatRfc3339(WallNow());
  Ask({"resume"});
  ASSERT_TRUE(daemon->cgroup().Run({Workload("logstats"), "0.3"}).ok());
  EXPECT_EQ(daemon->Dump({"--type", "wall", "--comm", "waits"}).Total(), 0);
  EXPECT_THAT(daemon->Profctl({"top"}).err, HasSubstr("paused or not running"));

  const std::string table =
      Ask({"diff", "--baseline-since", "1m", "--baseline-until", paused, "--since", resumed, "--by", "process"});
  EXPECT_THAT(table, ContainsRegex("gone  split\n"));
  EXPECT_THAT(table, ContainsRegex("new  logstats\n"));
}

TEST_F(Commands, ABurstRaisesTheRateOrSaysWhyNot) {
  const Outcome too_fast = daemon->Profctl({"burst", "-F", "9999999", "-d", "1s"});
  EXPECT_EQ(too_fast.status, 1);
  EXPECT_THAT(too_fast.err, HasSubstr("Hz"));
  Ask({"burst", "-F", "2000", "-d", "30s", "--no-wait"});
  EXPECT_TRUE(WaitUntil([&] { return json::parse(Ask({"status", "--json"})).at("frequency_hz") == 2000; }));
}

}  // namespace
}  // namespace profd::test
