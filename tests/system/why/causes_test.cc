// Causes that are planted in real programs, and must be the first finding at default settings.

#include <thread>

#include "tests/support/net.h"
#include "tests/support/postgres.h"
#include "tests/support/quota.h"
#include "tests/system/collect/reports.h"
#include "tests/system/languages/paths.h"

namespace profd::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

class Why : public Collecting {
 protected:
  // In a unit of that name.
  Child Start(const std::string& unit, const Command& command, std::string_view ready = "") {
    Child child = Unit(unit).Start(command, {.directory = dir_.path()});
    EXPECT_TRUE(ready.empty() || child.WaitForOutput(ready)) << unit << ": " << child.Err();
    return child;
  }
  const Cgroup& Unit(const std::string& name) {
    return units_.try_emplace(name, daemon_.cgroup(), name + ".service").first->second;
  }

  // Checks too that the command which it advises runs, and shows something.
  json FirstFinding(const std::string& unit, const std::string& kind, const char* option = "--unit") const {
    const json findings = JsonOf(daemon_, {"why", option, unit}).at("findings");
    if (findings.empty() || findings.at(0).at("kind") != kind) {
      ADD_FAILURE() << unit << " should lead with " << kind << ": " << findings.dump(1)
                    << daemon_.Profctl({"top", "--type", "wall", "--by", "reason", option, unit});
      return {{"function", ""}, {"pid", 0}, {"text", ""}};
    }
    const std::string advised = findings.at(0).at("command").get<std::string>().substr(std::strlen("profctl"));
    const Outcome more =
        RunCommand({"sh", "-c", ProfctlPath() + " --socket " + daemon_.SocketPath() + advised + " --json"});
    EXPECT_TRUE(more.ok() && !json::parse(more.out).at("rows").empty()) << advised << more;
    return findings.at(0);
  }

  static Command Python(const std::string& script, const Command& arguments = {}) {
    return Concat({"/usr/bin/python3", SourcePath("tests/workloads/python/" + script)}, arguments);
  }
  static Command OnOneCpu(const Command& command) {
    return Concat({"taskset", "-c", std::to_string(sched_getcpu())}, command);
  }

  Daemon daemon_{{.start = false}};
  std::map<std::string, Cgroup> units_;
  TempDir dir_;
};

TEST_F(Why, NamesWhatServicesWaitForAndRaisesNoAlarmForHealthyOnes) {
  PROFD_REQUIRE(Postgres::Installed() && Exists("/usr/bin/java") && Exists("/usr/bin/redis-server"),
                "a server is missing");
  const Child java = Start("ledger", {"/usr/bin/java", "-cp", Workload("java"), "Ledger"}, "ready");
  const std::string slow_port = std::to_string(FreePort());
  const Child stock = Start("stock", Python("web.py", {"serve", slow_port, "0.15"}), "ready");
  const Child shop = Start("shop", Python("web.py", {"ask", slow_port, "0.01"}), "ready");
  const Postgres database(Unit("database"));

  const Postgres calm_database(Unit("calm-database"));
  const Child reader(calm_database.Psql(), {.input = "select n from stock \\watch 0.02\n"});
  const Child redis =
      Start("cache", {"/usr/bin/redis-server", "--port", "0", "--unixsocket", "redis.sock"}, "eady to accept");
  const Child cache_user({"redis-cli", "-s", dir_.Path("redis.sock"), "-r", "-1", "-i", "0.005", "incr", "n"});
  const std::string quick_port = std::to_string(FreePort());
  const Child web = Start("web", Python("web.py", {"serve", quick_port, "0"}), "ready");
  const Child visitor(Python("web.py", {"ask", quick_port, "0.1"}));

  daemon_.Start();
  ShowARuntime(daemon_);
  std::vector<Child> sessions = database.QueueForTheRow();
  const Child backup = Start("backup", {"flock", "cron.lock", "sh", "-c", "echo ready; exec sleep 2"}, "ready");
  Start("report", {"flock", "cron.lock", "true"}).Wait();
  sessions.front().Send("commit;\n");
  for (Child& session : std::span(sessions).subspan(1)) session.Wait();
  ASSERT_TRUE(daemon_.Profctl({"pause"}).ok());

  EXPECT_EQ(FirstFinding("database", "lock").at("pid"), std::stoi(sessions.front().Out()));
  EXPECT_EQ(FirstFinding("ledger", "lock").at("function"), "Ledger.audit");
  EXPECT_EQ(FirstFinding("report", "lock").at("pid"), backup.pid());
  const json peer = FirstFinding("shop", "peer");
  EXPECT_EQ(peer.at("pid"), stock.pid());
  EXPECT_EQ(peer.at("function"), "web.py:look_up_stock");
  for (const char* healthy : {"calm-database", "cache", "web"}) {
    EXPECT_THAT(daemon_.Profctl({"why", "--unit", healthy}).out, HasSubstr("Nothing stands out"));
  }
}

// One at a time, as each would be the next one's noisy neighbour.
TEST_F(Why, NamesWhatKeepsAProgramFromRunningOrMakesItRunLong) {
  PROFD_REQUIRE(CpuQuota::Available() && Exists("/dev/loop-control"), "there is no cpu controller, or no loop device");
  const auto run_for_a_while = [&](const std::string& unit, const Command& command, std::string_view ready = "") {
    const Child child = Start(unit, command, ready);
    std::this_thread::sleep_for(1200ms);
  };
  const Command compress = {"xz", "--stdout", "/dev/zero"};
  daemon_.Start();
  ShowARuntime(daemon_);
  run_for_a_while("parser", {"/usr/bin/python3", "-c", "def tokenize():\n  while True: 'a b'.split()\ntokenize()"});
  run_for_a_while("convoy", Python("mixed_pool.py"), "ready");
  run_for_a_while(
      "journal", {"sh", "-c", "yes 'create table if not exists t(n); insert into t values (1);' | sqlite3 journal.db"});
  run_for_a_while("crowded", OnOneCpu({"xz", "-0", "--threads=4", "--stdout", "/dev/zero"}));
  const Command pinned = OnOneCpu({});
  const Child neighbour = Start("neighbour", Concat(pinned, {"sha256sum", "/dev/zero"}));
  run_for_a_while("victim", Concat(pinned, compress));
  neighbour.Signal(SIGKILL);
  const CpuQuota quota;
  const Recording limited(quota.Within(compress), {"-d", "1s"});
  EXPECT_TRUE(Start("copier", {Workload("loopio"), "copier", "1024"}).Wait().ok());
  ASSERT_TRUE(daemon_.Profctl({"pause"}).ok());

  EXPECT_THAT(FirstFinding("parser", "hot_code").at("function").get<std::string>(), HasSubstr("tokenize"));
  EXPECT_THAT(FirstFinding("convoy", "gil").at("function").get<std::string>(), HasSubstr("crunch"));
  EXPECT_THAT(FirstFinding("journal", "disk").at("text").get<std::string>(), HasSubstr("sqlite3"));
  EXPECT_THAT(FirstFinding("crowded", "cpus").at("text").get<std::string>(), HasSubstr("behind its own threads"));
  EXPECT_EQ(FirstFinding("victim", "cpus").at("pid"), neighbour.pid());
  EXPECT_THAT(FirstFinding(limited.File(), "quota", "--input").at("text").get<std::string>(), HasSubstr(quota.path()));
  EXPECT_THAT(daemon_.Profctl({"why", "--unit", "copier"}).out,
              testing::ContainsRegex("kernel.s threads busy.* in loop_"));
}

}  // namespace
}  // namespace profd::test
