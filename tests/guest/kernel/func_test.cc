#include <gmock/gmock.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/guest/kernel/test_driver.h"
#include "tests/support/machine.h"
#include "tests/system/kernel/func_report.h"

namespace profd::test {
namespace {

class KernelFunc : public GuestTest {
 protected:
  static void ExpectExactCountsAndTimes(const TestDriver& driver, const std::string& probe) {
    constexpr int kCalls = 1000;
    const FuncReport report;
    Child profctl(report.CommandFor("test_driver:driver_[bsn]*_[cs]*", {"--kernel", "--max-overhead", "0"}));
    ASSERT_TRUE(profctl.WaitForOutput("Probing")) << profctl.Err();
    const double true_mean_ns = 1000.0 * static_cast<double>(driver.Run("calls", kCalls)) / kCalls;
    const Outcome outcome = profctl.Stop();
    ASSERT_TRUE(outcome.ok()) << outcome;

    const nlohmann::json call = report.Function("driver_short_call");
    EXPECT_EQ(call["probe"], probe);
    EXPECT_EQ(call["calls"], kCalls);
    EXPECT_EQ(call["timed_calls"], kCalls);
    EXPECT_NEAR(call["mean_ns"], true_mean_ns, true_mean_ns * 0.1) << call;
    EXPECT_EQ(call["callers"][0]["name"], "driver_make_calls");
    RecordProperty("mean_per_mille", static_cast<int>(1000 * call["mean_ns"].get<double>() / true_mean_ns));

    // Three levels deep, for every fiftieth call, around one sleep of 2 ms.
    const nlohmann::json sleep = report.Function("driver_nested_sleep");
    EXPECT_EQ(sleep["calls"], 3 * kCalls / 50);
    EXPECT_EQ(sleep["timed_calls"], sleep["calls"]);
    EXPECT_GT(sleep["mean_ns"], 1900000) << sleep;
  }

  static void ExpectABriefCallWithinItsError(const TestDriver& driver, const std::string& probe) {
    constexpr int kBriefCalls = 20000;
    const FuncReport report;
    Child profctl(report.CommandFor("test_driver:driver_brief_call", {"--kernel", "--max-overhead", "0"}));
    ASSERT_TRUE(profctl.WaitForOutput("Probing")) << profctl.Err();
    const double true_brief_ns = 1000.0 * static_cast<double>(driver.Run("brief", kBriefCalls)) / kBriefCalls;
    ASSERT_TRUE(profctl.Stop().ok());

    const nlohmann::json brief = report.Function("driver_brief_call");
    EXPECT_EQ(brief["probe"], probe);
    const double typical_ns = TestDriver::TypicalBriefCallNs();
    EXPECT_EQ(brief["timed_calls"], kBriefCalls);
    EXPECT_LT(typical_ns, brief["probe_cost_ns"].get<double>()) << "it is to be no longer than its probes";
    EXPECT_NEAR(brief["mean_ns"], true_brief_ns, brief["error_ns"]) << brief;
    // Stalls widen that error, and leave the median alone.
    const nlohmann::json& median = brief["p50_ns"].is_null() ? brief["p50_under_ns"] : brief["p50_ns"];
    EXPECT_NEAR(median, typical_ns, 2 * brief["resolution_ns"].get<double>()) << brief;
  }
};

TEST_F(KernelFunc, AFunctionWithBtfIsTimedByFentry) {
  if (GuestKernel() != "6.1") return ExpectExactCountsAndTimes(TestDriver(), "fentry");

  // Debian's headers for 6.1 build modules without BTF, so a function of the core kernel stands in.
  constexpr int kCalls = 1000;
  const FuncReport report;
  Child profctl(report.CommandFor(std::string(kSystemCallPrefix) + "sys_sched_get_priority_max",
                                  {"--kernel", "--max-overhead", "0"}));
  ASSERT_TRUE(profctl.WaitForOutput("Probing")) << profctl.Err();
  for (int i = 0; i < kCalls; ++i) syscall(SYS_sched_get_priority_max, 0);
  ASSERT_TRUE(profctl.Stop().ok());
  const nlohmann::json call = report.Read();
  EXPECT_EQ(call["probe"], "fentry");
  EXPECT_EQ(call["calls"], kCalls);
  EXPECT_EQ(call["timed_calls"], kCalls);
}

TEST_F(KernelFunc, AModuleWithoutBtfIsTimedByKprobes) {
  ExpectExactCountsAndTimes(TestDriver({"--remove-section", ".BTF"}), "kprobe");
}

// It needs an emulator that keeps its speed, so it does not run beside the linters.
TEST_F(KernelFunc, ABriefCallIsTimedWithinItsError) {
  if (GuestKernel() != "6.1") ExpectABriefCallWithinItsError(TestDriver(), "fentry");
  ExpectABriefCallWithinItsError(TestDriver({"--remove-section", ".BTF"}), "kprobe");
}

TEST_F(KernelFunc, AFunctionThatCannotBeProbedIsExplained) {
  const auto error = [](const std::string& name) {
    const Outcome outcome = RunCommand({ProfctlPath(), "func", name, "--kernel", "-d", "1ms"});
    EXPECT_EQ(outcome.status, 1) << outcome;
    return outcome.err;
  };
  EXPECT_THAT(error("vfs_raed"), testing::ContainsRegex("near matches: .*vfs_read"));
  const std::string untraceable(kSystemCallHandler);
  EXPECT_THAT(error(untraceable), testing::HasSubstr("does not let " + untraceable + " be traced"));
  EXPECT_THAT(RunCommand({ProfctlPath(), "func", "vfs_read", "-p", "2"}).err, testing::HasSubstr("use func --kernel"));
}

TEST_F(KernelFunc, AKernelWithNeitherFentryNorKprobesSaysSo) {
  const std::string switch_file = "/proc/sys/kernel/ftrace_enabled";
  const TempDir dir;
  WriteText(switch_file, "0");
  const Outcome outcome = RunCommand({ProfctlPath(), "func", "vfs_read", "--kernel", "-d", "1ms"});
  const Outcome advised = RunCommand({ProfctlPath(), "record", "-o", dir.Path("recording"), "--", "dd", "if=/dev/zero",
                                      "of=/dev/null", "bs=1M", "count=2000"});
  WriteText(switch_file, "1");
  EXPECT_EQ(outcome.status, 1) << outcome;
  EXPECT_THAT(outcome.err, testing::HasSubstr("neither fentry nor kprobes"));
  EXPECT_THAT(outcome.err, testing::HasSubstr("'profctl record' samples them"));
  ASSERT_TRUE(advised.ok()) << advised;
  EXPECT_THAT(OutputOf({ProfctlPath(), "dump", "--format", "folded", "--input", dir.Path("recording")}),
              testing::HasSubstr("vfs_read"));
}

}  // namespace
}  // namespace profd::test
