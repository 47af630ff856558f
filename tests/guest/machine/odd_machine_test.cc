#include <gmock/gmock.h>
#include <re2/re2.h>

#include "tests/guest/machine/known_stacks.h"
#include "tests/support/daemon.h"
#include "tests/support/guest.h"
#include "tests/support/machine.h"

namespace profd::test {
namespace {

using testing::HasSubstr;
using OddMachine = GuestTest;

// Sets a file of /proc or /sys, and puts its value back.
class KernelSetting {
 public:
  KernelSetting(std::string path, std::string_view value) : path_(std::move(path)), original_(ReadText(path_)) {
    Set(value);
  }
  ~KernelSetting() { Set(original_); }
  void Set(std::string_view value) const { WriteText(path_, value); }

 private:
  std::string path_;
  std::string original_;
};

void ExpectSamplesOnSecondCpu(const Daemon& daemon) {
  const Child busy = daemon.cgroup().Start({"taskset", "--cpu-list", "1", Workload("split"), "600"});
  const auto sampled = [&] {
    return daemon.Dump({"--cpu", "1", "--pid", std::to_string(busy.pid())}).UnderPath({"worker", "deep_leaf"}) > 0;
  };
  EXPECT_TRUE(WaitUntil(sampled));
}

void ExpectOnlyKernelNamesToBeLost(const Daemon& daemon) {
  const Truth truth = ParseTruth(daemon.cgroup().Run({Workload("split"), "2"}).out);
  ExpectSplitStacks(daemon.Dump(), truth, 0.12);
  EXPECT_GT(daemon.Dump({"--type", "blocked"}).UnderPath({"split", "main"}), 0);
  EXPECT_THAT(daemon.Profctl({"status"}).out, HasSubstr("kptr_restrict"));
}

// Runs the sysctl commands that doctor advises, which must be these many, and then it advises none.
void FollowDoctor(const Daemon& daemon, int expected) {
  const Outcome doctor = daemon.Profctl({"doctor"});
  EXPECT_TRUE(doctor.ok()) << doctor;
  re2::StringPiece rest(doctor.out);
  int followed = 0;
  for (std::string setting; RE2::FindAndConsume(&rest, R"(fix: sudo sysctl ([\w.=]+))", &setting); ++followed) {
    OutputOf({"sysctl", setting});
  }
  EXPECT_EQ(followed, expected) << doctor;
  EXPECT_THAT(daemon.Profctl({"doctor"}).out, testing::Not(HasSubstr("sudo sysctl")));
}

// Both at once, as a daemon takes seconds to start under emulation.
TEST_F(OddMachine, HiddenKernelAddressesCostOnlyKernelNamesAndCpusMayComeAndGo) {
  const KernelSetting hidden("/proc/sys/kernel/kptr_restrict", "2");
  const KernelSetting online("/sys/devices/system/cpu/cpu1/online", "0");
  const Daemon daemon({.yaml = std::string("sampling:\n  frequency: ") + kGuestFrequency});
  ExpectOnlyKernelNamesToBeLost(daemon);

  online.Set("1");
  ExpectSamplesOnSecondCpu(daemon);
  online.Set("0");
  online.Set("1");
  ExpectSamplesOnSecondCpu(daemon);
}

TEST_F(OddMachine, DoctorsSysctlsBringBackKernelNamesAndTheRate) {
  const KernelSetting hidden("/proc/sys/kernel/kptr_restrict", "2");
  const KernelSetting limit("/proc/sys/kernel/perf_event_max_sample_rate", "100");
  Daemon daemon;
  const Command burst = {"burst", "-F", "997", "-d", "1s", "--no-wait"};
  EXPECT_THAT(daemon.Profctl(burst).err, HasSubstr("raise the sysctl kernel.perf_event_max_sample_rate"));
  EXPECT_THAT(daemon.Profctl({"status"}).out, HasSubstr("start profd again"));
  FollowDoctor(daemon, 2);
  EXPECT_TRUE(daemon.Profctl(burst).ok());

  ASSERT_TRUE(daemon.Stop().ok());
  daemon.Start();
  EXPECT_THAT(daemon.Profctl({"status"}).out, testing::Not(HasSubstr("kptr_restrict")));
  const Child sleeper = daemon.cgroup().Start({"sleep", "600"});
  EXPECT_TRUE(WaitUntil([&] { return daemon.Dump({"--type", "blocked"}).Under(kSystemCallFrame) > 0; }));
}

int64_t NumberIn(const Outcome& report, const std::string& query) {
  return std::stoll(OutputOf({"jq", query}, {.input = report.out}));
}

TEST_F(OddMachine, ThrottlingIsReportedAndCostsNeitherTimeNorCounts) {
  const Daemon daemon({.yaml = "counters: [page-faults]"});
  ASSERT_TRUE(daemon.Profctl({"burst", "-F", "1000", "-d", "5m", "--no-wait"}).ok());
  const KernelSetting limit("/proc/sys/kernel/perf_event_max_sample_rate", "100");
  const Truth truth = ParseTruth(daemon.cgroup().Run({Workload("wander"), "20"}).out);
  const Cgroup spinning(daemon.cgroup(), "spinning");
  ASSERT_TRUE(spinning.Run({Workload("split"), "1"}).ok());
  EXPECT_GT(NumberIn(daemon.Profctl({"status", "--json"}), ".incidents.throttled_by_kernel"), 0);
  const int64_t used = spinning.CpuMicroseconds();
  const Outcome spinners = daemon.Profctl({"threads", "--json", "--cgroup", spinning.path()});
  EXPECT_NEAR(NumberIn(spinners, "[.rows[].cpu_us] | add"), used, used * 0.05);
  // An emulated machine spends much of it in soft interrupts, whose stacks are their own.
  const Folded stacks = daemon.Dump({"--cgroup", spinning.path()});
  EXPECT_GT(stacks.Under("worker"), used / 2) << stacks;
  const Outcome threads = daemon.Profctl({"threads", "--json", "--thread", "wanderer"});
  EXPECT_NEAR(NumberIn(threads, R"(.rows[0].counters["page-faults"])"), truth.at("faults"), truth.at("faults") * 0.01);
}

}  // namespace
}  // namespace profd::test
