#include <gmock/gmock.h>

#include <csignal>

#include "tests/guest/machine/known_stacks.h"
#include "tests/support/daemon.h"
#include "tests/support/guest.h"
#include "tests/support/net.h"

namespace profd::test {
namespace {

using testing::HasSubstr;
using WholeMachine = GuestTest;
using OnOneKernel = GuestTest;

TEST_F(WholeMachine, RecordHasTheStacksOfProcessesAndOfKernelThreads) {
  const TempDir dir;
  const std::string file = dir.Path("machine.pb.gz");
  Child record({ProfctlPath(), "record", "-F", kGuestFrequency, "-o", file});
  ASSERT_TRUE(record.WaitForOutput("Recording")) << record.Err();
  const Truth truth = ParseTruth(OutputOf({Workload("split"), "4"}));
  OutputOf({Workload("loopio"), "writer", "64"});
  record.Signal(SIGINT);
  const Outcome recorded = record.Wait();
  ASSERT_TRUE(recorded.ok()) << recorded;

  const Folded profile = ParseFolded(OutputOf({ProfctlPath(), "dump", "--input", file, "--format", "folded"}));
  ExpectSplitStacks(profile, truth, 0.08);
  const auto true_total =
      static_cast<double>(truth.at("shallow_leaf") + truth.at("callback_leaf") + truth.at("deep_leaf"));
  EXPECT_NEAR(profile.OfProcess("split").Total(), true_total, 0.1 * true_total) << profile;
  EXPECT_GT(profile.UnderPath({"worker_thread_[k]", "loop_process_work_[k]"}), 0) << profile;
}

TEST_F(OnOneKernel, TopWorksForRootWithNoDaemon) {
  const Child busy({Workload("split"), "600"});
  const Outcome top = RunCommand({ProfctlPath(), "top", "--once", "--since", "2s"});
  ASSERT_TRUE(top.ok()) << top;
  EXPECT_THAT(top.out, testing::ContainsRegex("split +burn"));
  EXPECT_FALSE(Exists("/run/profd/profd.sock"));
}

TEST_F(OnOneKernel, TheDaemonRunsWithNoConfigurationFile) {
  const Child busy({Workload("split"), "600"});
  Child daemon({ProfdPath()});
  const auto sees_the_workload = [&] {
    const Outcome dump = RunCommand({ProfctlPath(), "--socket", "/run/profd/profd.sock", "dump", "--format", "folded"});
    return ParseFolded(dump.out).UnderPath({"split", "start_thread", "worker"}) > 0;
  };
  ASSERT_TRUE(WaitUntil([&] { return SocketAnswers("/run/profd/profd.sock") || !daemon.Running(); }));
  EXPECT_TRUE(WaitUntil(sees_the_workload)) << daemon.Err();
  EXPECT_THAT(OutputOf({"curl", "-sS", "http://127.0.0.1:14099/metrics"}), HasSubstr("\"split\""));
  const Outcome stopped = daemon.Stop();
  EXPECT_TRUE(stopped.ok()) << stopped;
  EXPECT_NE(OutputOf({"ls", "/var/lib/profd"}), "");
  OutputOf({"rm", "-r", "/var/lib/profd", "/run/profd"});
}

}  // namespace
}  // namespace profd::test
