#include <gmock/gmock.h>

#include "cli/doctor/findings.h"
#include "tests/support/files.h"

namespace profd::test {
namespace {

using testing::HasSubstr;

// Starts as root's view of a Debian 12 machine that lacks nothing.
class Doctor : public testing::Test {
 protected:
  void SetUp() override {
    SetSysctl("osrelease", "6.1.0-28-amd64");
    SetSysctl("perf_event_paranoid", "3");
    SetSysctl("perf_event_max_sample_rate", "100000");
    SetSysctl("kptr_restrict", "0");
    SetCapabilities("000001ffffffffff");
    root_.Write("proc/self/uid_map", "         0          0 4294967295\n");
    root_.Write("proc/self/mountinfo", "31 24 0:27 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n");
    root_.Write("proc/kallsyms", "");
    root_.Write("sys/kernel/btf/vmlinux", "");
    root_.Write("sys/kernel/security/lockdown", "none [integrity] confidentiality\n");
    for (const std::string source : {"cpu", "kprobe", "uprobe"}) {
      root_.Write("sys/bus/event_source/devices/" + source + "/type", "");
    }
  }

  void SetSysctl(const std::string& name, const std::string& value) {
    root_.Write("proc/sys/kernel/" + name, value + "\n");
  }
  void SetCapabilities(const std::string& mask) { root_.Write("proc/self/status", "Pid:\t1\nCapEff:\t" + mask + "\n"); }

  std::vector<cli::doctor::Finding> Gaps() const {
    const cli::doctor::Machine machine = cli::doctor::ReadMachine(root_.path());
    std::vector<cli::doctor::Finding> findings = cli::doctor::ExamineKernel(machine);
    findings.push_back(cli::doctor::ExaminePrivileges(machine));
    std::erase_if(findings,
                  [](const cli::doctor::Finding& finding) { return finding.verdict == cli::doctor::Verdict::kFine; });
    return findings;
  }

  void ExpectOneGap(cli::doctor::Verdict verdict, const std::string& fix) const {
    const std::vector<cli::doctor::Finding> gaps = Gaps();
    ASSERT_EQ(gaps.size(), 1U) << cli::doctor::RenderFindings(gaps);
    EXPECT_EQ(gaps[0].verdict, verdict);
    EXPECT_THAT(gaps[0].fix, HasSubstr(fix));
  }

  TempDir root_;
};

TEST_F(Doctor, FindsNoGapOnAnySupportedRelease) {
  for (const char* release : {"6.1.0-28-amd64", "6.12.9+bpo-amd64", "6.8.0-51-generic", "7.0.1", "10.2"}) {
    SetSysctl("osrelease", release);
    EXPECT_EQ(cli::doctor::RenderFindings(Gaps()), "");
  }
}

TEST_F(Doctor, LeavesAnOldKernelToTheTrial) {
  for (const char* release : {"5.15.0-130-generic", "6.0.19", "4.19.0"}) {
    SetSysctl("osrelease", release);
    ExpectOneGap(cli::doctor::Verdict::kLimited, "6.1 or newer");
  }
}

TEST_F(Doctor, NamesTheOptionThatGivesBtf) {
  unlink(root_.Path("sys/kernel/btf/vmlinux").c_str());
  ExpectOneGap(cli::doctor::Verdict::kBroken, "CONFIG_DEBUG_INFO_BTF");
}

TEST_F(Doctor, SeesLockdownOnlyInConfidentialityMode) {
  root_.Write("sys/kernel/security/lockdown", "none integrity [confidentiality]\n");
  ExpectOneGap(cli::doctor::Verdict::kBroken, "lockdown=integrity");
}

TEST_F(Doctor, HiddenKernelAddressesCostOnlyNames) {
  SetSysctl("kptr_restrict", "2");
  ExpectOneGap(cli::doctor::Verdict::kLimited, "kptr_restrict=1");
}

TEST_F(Doctor, SeesASampleRateThatTheKernelHasLowered) {
  SetSysctl("perf_event_max_sample_rate", "250");
  ExpectOneGap(cli::doctor::Verdict::kLimited, "perf_event_max_sample_rate");
}

TEST_F(Doctor, BpfAndPerfmonAreEnoughOnlyBelowDebiansParanoidLevel) {
  SetCapabilities("000000c400080004");  // BPF, PERFMON, SYSLOG, SYS_PTRACE and DAC_READ_SEARCH
  ExpectOneGap(cli::doctor::Verdict::kBroken, "sudo");
  SetSysctl("perf_event_paranoid", "2");
  EXPECT_EQ(cli::doctor::RenderFindings(Gaps()), "");
}

TEST_F(Doctor, RootOfAUserNamespaceIsNotRoot) {
  root_.Write("proc/self/uid_map", "         0     100000      65536\n");
  ExpectOneGap(cli::doctor::Verdict::kBroken, "on the host");
}

}  // namespace
}  // namespace profd::test
