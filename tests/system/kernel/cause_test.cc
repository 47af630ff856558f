#include <gmock/gmock.h>

#include "tests/support/daemon.h"
#include "tests/support/recording.h"
#include "tests/support/requirements.h"
#include "tests/support/truth.h"

namespace profd::test {
namespace {

class KernelWork : public testing::Test {
 protected:
  void SetUp() override {
    PROFD_REQUIRE_BPF();
    PROFD_REQUIRE(Exists("/dev/loop-control"), "there are no loop devices");
  }

  static Command LoopIo(const std::string& name) { return {Workload("loopio"), name, "1024"}; }

  // A loop device's workqueue has the device's name, which tells its work from any other on this machine.
  static Command WorkOfDevice(const Outcome& loopio) {
    EXPECT_TRUE(loopio.ok()) << loopio;
    return {"--workqueue", "loop" + std::to_string(ParseTruth(loopio.out).at("device"))};
  }

  static double ShareOf(const Folded& stacks, std::string_view process) {
    return stacks.Share([&](const FoldedStack& stack) { return stack.process() == process; });
  }

  inline static const Command kByCause{"--charge", "cause"};
  inline static const DaemonOptions kFastSampling{.yaml = "sampling:\n  frequency: 997", .http = true};
};

TEST_F(KernelWork, EachWritersDeviceWorkIsChargedToItAndNoneToABystander) {
  const Daemon daemon(kFastSampling);
  const Cgroup first_unit(daemon.cgroup(), "first.service");
  const Child bystander = daemon.cgroup().Start({Workload("split"), "600"});
  Child first = first_unit.Start(LoopIo("first"));
  ASSERT_TRUE(first.WaitForOutput("device"));
  // Stopped, it keeps its device, so the second cannot get the same one.
  first.Signal(SIGSTOP);
  Child second = daemon.cgroup().Start(LoopIo("second"));
  ASSERT_TRUE(second.WaitForOutput("device"));
  first.Signal(SIGCONT);
  const std::map<std::string, Command> devices{{"first", WorkOfDevice(first.Wait())},
                                               {"second", WorkOfDevice(second.Wait())}};

  for (const auto& [writer, device] : devices) {
    const Folded by_task = daemon.Dump(Concat(device, {"--threads"}));
    EXPECT_GT(by_task.Share([](const FoldedStack& stack) {
      return stack.process() == "kworker" && stack.frames[1].starts_with("kworker/") && stack.Mentions("_workfn_[k]") &&
             stack.HasInOrder({"kthread_[k]", "worker_thread_[k]", "loop_process_work_[k]"});
    }),
              0.95)
        << by_task;

    const Folded by_cause = daemon.Dump(Concat(device, kByCause));
    EXPECT_GE(ShareOf(by_cause, writer), 0.95) << by_cause;
    EXPECT_EQ(ShareOf(by_cause, writer == "first" ? "second" : "first"), 0) << by_cause;
    EXPECT_EQ(by_cause.OfProcess(writer).Under("[kworker]"), by_cause.OfProcess(writer).Total());
  }
  const Folded of_unit = daemon.Dump(Concat(kByCause, {"--unit", "first.service", "--focus", "loop_process_work"}));
  EXPECT_EQ(ShareOf(of_unit, "first"), 1) << of_unit;
  const std::string series = R"(profd_kernel_work_seconds_total{unit="first.service",cause="process"} )";
  const std::string metrics = OutputOf({"curl", "--silent", "--noproxy", "*", daemon.Url("/metrics")});
  ASSERT_THAT(metrics, testing::HasSubstr(series));
  EXPECT_NEAR(1e6 * std::stod(metrics.substr(metrics.find(series) + series.size())), of_unit.Total(),
              0.1 * of_unit.Total());

  const Folded of_bystander = daemon.Dump(Concat(kByCause, {"--comm", "split"}));
  EXPECT_GT(of_bystander.Total(), 0);
  EXPECT_EQ(of_bystander.Under("loop_process_work_[k]"), 0) << of_bystander;
}

TEST_F(KernelWork, TwoWritersOnOneDeviceShareItsWork) {
  const Daemon daemon(kFastSampling);
  const Command device = WorkOfDevice(daemon.cgroup().Run(Concat(LoopIo("first"), {"second"})));
  const Folded work = daemon.Dump(Concat(device, kByCause));
  ASSERT_GT(work.Total(), 0);
  // They write the same amount, so neither caused much more than half.
  EXPECT_LT(ShareOf(work, "first"), 0.55) << work;
  EXPECT_LT(ShareOf(work, "second"), 0.55) << work;
  EXPECT_GE(ShareOf(work, "first") + ShareOf(work, "second") + ShareOf(work, "[shared kernel work]"), 0.95) << work;
}

TEST_F(KernelWork, ARecordingHoldsTheWorkThatItsCommandCausesAndNoOther) {
  const Child outsider({Workload("loopio"), "outsider", "1000000"});
  ASSERT_TRUE(outsider.WaitForOutput("device"));
  const Recording recording(LoopIo("writer"));

  const Folded work = recording.Dump(Concat(kByCause, {"--focus", "loop_process_work"}));
  EXPECT_EQ(ShareOf(work, "writer"), 1) << work;
  EXPECT_EQ(recording.Dump(Concat(WorkOfDevice(recording.outcome()), {"--focus", "loop_process_work"})).Total(),
            recording.Dump({"--focus", "loop_process_work"}).Total());
  // The writer only hands its pages over, and the worker copies them.
  EXPECT_GT(work.Total(), recording.truth().at("own_cpu")) << work;
}

TEST_F(KernelWork, BpfProgramsThatComeAndGoKeepTheirOwnNames) {
  PROFD_REQUIRE(
      Exists("/proc/sys/net/core/bpf_jit_kallsyms") && ReadText("/proc/sys/net/core/bpf_jit_kallsyms") == "1\n",
      "this kernel does not name BPF programs");
  const Recording recording({Workload("bpfspin"), "early", "late"});
  const Folded owned = recording.Dump({"--module", "bpf"});
  for (const auto& [name, used] : recording.truth()) {
    const int64_t sampled = owned.Sum([&](const FoldedStack& stack) { return stack.leaf().ends_with(name + "_[k]"); });
    EXPECT_NEAR(sampled, used, used * 0.2) << name << owned;
  }
}

}  // namespace
}  // namespace profd::test
