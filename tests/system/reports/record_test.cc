#include <gmock/gmock.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>

#include "profd/base/text.h"
#include "tests/support/cgroup.h"
#include "tests/support/check.h"
#include "tests/support/folded.h"
#include "tests/support/net.h"
#include "tests/support/requirements.h"
#include "tests/support/truth.h"
#include "tests/system/reports/profctl.h"

namespace profd::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::StartsWith;

class Record : public testing::Test {
 protected:
  void SetUp() override { PROFD_REQUIRE_BPF(); }

  Command RecordCommand(const Command& arguments) const {
    return Concat({ProfctlPath(), "record", "-o", file}, arguments);
  }
  Folded Recorded() const { return ParseFolded(ProfctlOutput({"dump", "--input", file})); }

  TempDir dir;
  std::string file = dir.Path("run.pprof");
};

TEST_F(Record, ACommandKeepsItsStreamsAndItsExitStatus) {
  const Outcome outcome = RunCommand(RecordCommand({"--", "sh", "-c", "cat; echo aside >&2; exit 7"}), {.input = "in"});
  EXPECT_EQ(outcome.status, 7) << outcome;
  EXPECT_EQ(outcome.out, "in");
  EXPECT_THAT(outcome.err, StartsWith("aside\n"));
  EXPECT_EQ(RowOf(ProfctlOutput({"threads", "--json", "--input", file}), "cat", "process")["thread"], "cat");

  EXPECT_EQ(RunCommand(RecordCommand({"--", "sh", "-c", "kill -USR1 $$"})).status, 128 + SIGUSR1);
  const Outcome absent = RunCommand(RecordCommand({"--", dir.Path("absent")}));
  EXPECT_EQ(absent.status, 127);
  EXPECT_THAT(absent.err, HasSubstr("cannot run " + dir.Path("absent")));
}

TEST_F(Record, SummarisesAndLeavesAPrivateFileToTheUserWhoRanSudo) {
  const Outcome outcome = Profctl({"record", "--", Workload("split"), "0.3"},
                                  {.env = {"SUDO_UID=1234", "SUDO_GID=5678"}, .directory = dir.path()});
  ASSERT_TRUE(outcome.ok()) << outcome;
  EXPECT_THAT(outcome.err, ContainsRegex("FUNCTION\n[^\n]* split +burn\n"));
  const std::vector<std::filesystem::path> files(std::filesystem::directory_iterator(dir.path()), {});
  ASSERT_EQ(files.size(), 1);
  EXPECT_THAT(outcome.err, HasSubstr("profctl top --input " + files[0].filename().string()));
  struct stat status{};
  CheckCall(stat(files[0].c_str(), &status), "stat");
  EXPECT_EQ(status.st_mode & 0777U, 0600);
  EXPECT_EQ(status.st_uid, 1234);
  EXPECT_EQ(status.st_gid, 5678);
}

TEST_F(Record, WithNoEndItRunsUntilASignalAndThenWritesItsFile) {
  const Cgroup cgroup;
  for (const int signal : {SIGINT, SIGTERM}) {
    Child record(RecordCommand({"--cgroup", cgroup.Directory()}));
    ASSERT_TRUE(record.WaitForOutput("Ctrl-C stops")) << record.Err();
    const Truth truth = ParseTruth(cgroup.Run({Workload("split"), "0.3"}).out);
    record.Signal(signal);
    const Outcome outcome = record.Wait();
    ASSERT_TRUE(outcome.ok()) << outcome;
    EXPECT_NEAR(Recorded().Under("shallow_leaf"), truth.at("shallow_leaf"), 0.2 * truth.at("shallow_leaf"));
  }
}

TEST_F(Record, ADurationLeavesAProcessRunningButEndsACommand) {
  const Child server({Workload("split"), "60"});
  ASSERT_TRUE(RunCommand(RecordCommand({"-p", std::to_string(server.pid()), "-d", "300ms"})).ok());
  EXPECT_TRUE(server.Running());
  EXPECT_GT(Recorded().Under("shallow_leaf"), 0);

  const Outcome outcome = RunCommand(RecordCommand({"-d", "200ms", "--", "sleep", "600"}));
  EXPECT_TRUE(outcome.ok()) << outcome;
  EXPECT_THAT(outcome.err, HasSubstr("sleep gets SIGTERM"));
  EXPECT_THAT(outcome.err, HasSubstr("It mostly waited"));
}

TEST_F(Record, ItGoesOnWhileDescendantsRunAndKeepsTheCommandsStatus) {
  const Outcome outcome = RunCommand(RecordCommand({"--", Workload("daemonizes"), "0.4"}));
  EXPECT_EQ(outcome.status, 3) << outcome;
  EXPECT_THAT(outcome.err, ContainsRegex("has exited, but left daemonizes \\(pid [0-9]+\\)"));
  EXPECT_THAT(outcome.err, testing::Not(HasSubstr("Left running")));
  EXPECT_NEAR(Recorded().Under("serve"), 400'000, 40'000);
}

TEST_F(Record, ADurationOrCtrlCEndsTheWaitForDescendantsAndLeavesThemRunning) {
  const Cgroup cgroup;  // which ends them
  const Command daemonize = {"--", "setsid", "--fork", "sleep", "600"};
  const Outcome timed = cgroup.Run(RecordCommand(Concat({"-d", "200ms"}, daemonize)));
  Child interrupted = cgroup.Start(RecordCommand(daemonize));
  ASSERT_TRUE(interrupted.WaitForOutput("Ctrl-C stops it")) << interrupted.Err();
  interrupted.Signal(SIGINT);
  for (const Outcome& outcome : {timed, interrupted.Wait()}) {
    EXPECT_TRUE(outcome.ok()) << outcome;
    EXPECT_THAT(outcome.err, testing::AllOf(HasSubstr("Wrote"), HasSubstr("no longer recorded: sleep (pid")));
  }
  EXPECT_EQ(Split(ReadText(cgroup.Directory() + "/cgroup.procs"), '\n').size(), 2);
}

TEST_F(Record, OrphansAreReapedAndAChildOfTheCallingShellIsNotWaitedFor) {
  const std::string outlive_an_orphan =
      "pid=$(sleep 0.05 > /dev/null & echo $!); while kill -0 $pid; do sleep 0.02; done";
  const Outcome outcome = RunCommand(
      Concat({"sh", "-c", "sleep 600 & exec \"$@\"", "sh"}, RecordCommand({"--", "sh", "-c", outlive_an_orphan})));
  EXPECT_TRUE(outcome.ok()) << outcome;
}

// A stripped copy of a workload, whose debug file is in the folder "debug".
class RecordStripped : public Record {
 protected:
  void SetUp() override {
    Record::SetUp();
    const std::string debug_file = dir.Write("debug/bare.debug", "");
    OutputOf({"objcopy", "--only-keep-debug", Workload("split"), debug_file});
    OutputOf({"objcopy", "--strip-all", "--add-gnu-debuglink", debug_file, Workload("split"), dir.Path("bare")});
  }
  Outcome Run(const Command& options) const {
    return RunCommand(RecordCommand(Concat(options, {"--", "./bare", "0.2"})), {.directory = dir.path()});
  }
};

TEST_F(RecordStripped, TheWarningNamesOptionsOfRecordAndADebugDirectoryGivesTheNames) {
  EXPECT_THAT(Run({}).err, ContainsRegex("warning: .*bare.* unnamed.*--debug-dir or --debuginfod"));
  EXPECT_EQ(Recorded().Under("shallow_leaf"), 0);
  EXPECT_THAT(Run({"--debug-dir", "debug", "--debug-dir", "/tmp"}).err, testing::Not(HasSubstr("unnamed")));
  EXPECT_GT(Recorded().UnderPath({"start_thread", "shallow_leaf"}), 0);  // /usr/lib/debug still counts
}

TEST_F(RecordStripped, ADebuginfodServerGivesTheNames) {
  const std::string notes = OutputOf({"readelf", "--notes", Workload("split")});
  const std::string build_id = notes.substr(notes.find("Build ID: ") + 10, 40);
  dir.Write("served/buildid/" + build_id + "/debuginfo", ReadText(dir.Path("debug/bare.debug")));
  const int port = FreePort();
  const std::string address = "127.0.0.1:" + std::to_string(port);
  const Child server({"busybox", "httpd", "-f", "-p", address, "-h", dir.Path("served")});
  ASSERT_TRUE(WaitUntil([&] { return PortAnswers(port); }));
  setenv("no_proxy", "127.0.0.1", 1);
  const Outcome outcome = Run({"--debuginfod", "http://" + address});
  EXPECT_THAT(outcome.err, testing::Not(HasSubstr("unnamed")));
  EXPECT_GT(Recorded().Under("shallow_leaf"), 0) << outcome;
}

TEST_F(Record, TheExtensionChoosesTheFormat) {
  file = dir.Path("run.html");
  ASSERT_TRUE(RunCommand(RecordCommand({"--", Workload("split"), "0.1"})).ok());
  EXPECT_THAT(ReadText(file), testing::AllOf(StartsWith("<!DOCTYPE html>"), HasSubstr(R"("name":"shallow_leaf")")));
}

TEST_F(Record, WhatCannotBeRecordedIsRefusedBeforeTheCommandRuns) {
  const std::string limit(Split(ReadText("/proc/sys/kernel/perf_event_max_sample_rate"), '\n').at(0));
  const std::vector<std::pair<Command, std::string>> refusals = {
      {{"-F", "9999999", "--", "echo", "ran"}, limit},
      {{"-e", "sneezes", "--", "echo", "ran"}, "page-faults"},
      {{"--memory", "1MiB", "--", "echo", "ran"}, "--memory: expected at least"},
      {{"--max-stack-size", "2MiB", "--", "echo", "ran"}, "the stack size must be"},
      {{"--cgroup", "/absent.slice"}, "/absent.slice"},
      {{"-p", "2147483647"}, "no process 2147483647"},
  };
  for (const auto& [arguments, words] : refusals) {
    const Outcome outcome = RunCommand(RecordCommand(arguments));
    EXPECT_EQ(outcome.status, 1) << outcome;
    EXPECT_THAT(outcome.err, HasSubstr(words));
    EXPECT_EQ(outcome.out, "");
    EXPECT_FALSE(Exists(file));
  }
}

TEST_F(Record, ThePrivateDaemonEndsWhenProfctlIsKilled) {
  const Cgroup target;
  const Cgroup profiler;
  const Child record = profiler.Start(RecordCommand({"--cgroup", target.path()}));
  ASSERT_TRUE(record.WaitForOutput("Ctrl-C stops")) << record.Err();
  const auto processes = [&] { return Split(ReadText(profiler.Directory() + "/cgroup.procs"), '\n').size(); };
  ASSERT_GE(processes(), 2);
  CheckCall(kill(record.pid(), SIGKILL), "kill");
  EXPECT_TRUE(WaitUntil([&] { return processes() == 0; }));
}

}  // namespace
}  // namespace profd::test
