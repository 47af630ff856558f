#include <gmock/gmock.h>
#include <re2/re2.h>
#include <sys/stat.h>

#include <csignal>

#include "tests/support/files.h"
#include "tests/support/folded.h"
#include "tests/support/guest.h"
#include "tests/support/machine.h"
#include "tests/support/manual.h"
#include "tests/support/process.h"

namespace profd::test {
namespace {

using testing::HasSubstr;
using testing::Not;

const std::string kServiceConfig = "/etc/profd/profd.yaml";

std::string UnitProperty(const std::string& name) {
  const std::string line = OutputOf({"systemctl", "show", "profd", "--value", "--property", name});
  return line.substr(0, line.find('\n'));
}

// A command as `nobody`, with one more group.
Outcome RunInGroup(const std::string& group, const Command& command) {
  return RunCommand(Concat({"setpriv", "--reuid=nobody", "--regid=nogroup", "--groups", group}, command));
}

// Makes /usr writable, and gives dpkg the host's list of packages to check dependencies against.
void PrepareForDpkg() {
  OutputOf({"sh", "-ec", R"(
    mkdir -p /var/tmp/usr /var/tmp/work /var/lib/dpkg/info /var/lib/dpkg/updates
    mount -t overlay -o lowerdir=/usr,upperdir=/var/tmp/usr,workdir=/var/tmp/work overlay /usr
    rm -f /usr/sbin/policy-rc.d
    cp /host/dpkg/status /var/lib/dpkg
    echo 1 > /var/lib/dpkg/info/format
    dpkg-query --show --showformat '/var/lib/dpkg/info/${binary:Package}.list\n' | xargs touch)"});
}

void ExpectFewCapabilities() {
  const std::string status = ReadText("/proc/" + UnitProperty("MainPID") + "/status");
  EXPECT_THAT(status, Not(HasSubstr("Uid:\t0")));
  EXPECT_THAT(status, HasSubstr("CapBnd:\t0000000400280004"));  // SYSLOG, SYS_ADMIN, SYS_PTRACE, DAC_READ_SEARCH

  const std::string processes = OutputOf({"ps", "-C", "profd-reader", "-o", "pid="});
  ASSERT_NE(processes, "");
  EXPECT_THAT(ReadText("/proc/" + std::to_string(std::stoi(processes)) + "/status"),
              HasSubstr("CapPrm:\t0000000000000000"));
}

// The program lies where only its user can reach it.
void ExpectNamesInAnotherUsersProcess() {
  const TempDir home;
  OutputOf({"install", "--mode=700", "--owner=nobody", Workload("split"), home.path()});
  ASSERT_EQ(chown(home.path().c_str(), kNobody, kNobody), 0);
  ASSERT_EQ(chmod(home.path().c_str(), 0700), 0);
  const Child busy({home.Path("split"), "600"}, {.user = kNobody});

  Folded profile;
  EXPECT_TRUE(WaitUntil([&] {
    profile = ParseFolded(OutputOf({"profctl", "dump", "--type", "wall", "--comm", "split", "--format", "folded"}));
    return profile.UnderPath({"start_thread", "worker", "through_libc", "callback_leaf"}) > 0 &&
           profile.UnderPath({"main", kSystemCallFrame, "futex_wait_[k]"}) > 0;
  })) << profile;
}

void ExpectOnlyTheGroupIsServed() {
  const Outcome member = RunInGroup("profd", {"profctl", "top", "--once", "--since", "5m", "--by", "process"});
  EXPECT_TRUE(member.ok()) << member;
  EXPECT_THAT(member.out, HasSubstr("split"));
  EXPECT_EQ(RunInGroup("profd", {"profctl", "pause"}).status, 1);
  EXPECT_FALSE(RunInGroup("profd", {"ls", "/var/lib/profd"}).ok());

  const Outcome stranger = RunInGroup("nogroup", {"profctl", "top", "--once"});
  EXPECT_EQ(stranger.status, 1) << stranger;
  EXPECT_EQ(stranger.out, "");
  EXPECT_THAT(stranger.err, HasSubstr("group"));
}

void ExpectTheManualsExamplesToRun() {
  for (const char* page : {"/usr/share/man/man8/profd.8.gz", "/usr/share/man/man5/profd.yaml.5.gz"}) {
    const std::vector<std::string> examples = ManualExamples(page);
    EXPECT_GE(examples.size(), 2U) << page;
    for (const std::string& example : examples) {
      const Outcome outcome = RunCommand({"sh", "-c", example});
      EXPECT_TRUE(outcome.ok()) << example << ": " << outcome;
    }
  }
}

void ExpectReloads() {
  const std::string pid = UnitProperty("MainPID");
  WriteText(kServiceConfig, "sampling:\n  frequncy: 61\n");
  EXPECT_FALSE(RunCommand({"systemctl", "reload", "profd"}).ok());
  // Under emulation, the default limit lowers the rate.
  WriteText(kServiceConfig, "sampling:\n  frequency: 61\nlimits:\n  cpu: off\n");
  OutputOf({"systemctl", "reload", "profd"});
  EXPECT_TRUE(WaitUntil([] { return OutputOf({"profctl", "status"}).find("61 Hz") != std::string::npos; }));
  EXPECT_EQ(UnitProperty("MainPID"), pid);
}

void ExpectRestartAfterKill() {
  ASSERT_EQ(kill(std::stoi(UnitProperty("MainPID")), SIGKILL), 0);
  ASSERT_TRUE(WaitUntil([] { return UnitProperty("NRestarts") == "1" && UnitProperty("SubState") == "running"; }));
  const Outcome status = RunCommand({"profctl", "status"});
  EXPECT_TRUE(status.ok()) << status;
}

void ExpectTheAdvisedCommandsToStartIt() {
  const auto follow = [](const Command& asked, const char* pattern) {
    OutputOf({"systemctl", "disable", "--now", "profd"});
    const Outcome outcome = RunCommand(asked);
    std::string command;
    ASSERT_TRUE(RE2::PartialMatch(outcome.out + outcome.err, pattern, &command)) << outcome;
    OutputOf({"sh", "-c", command});
    EXPECT_TRUE(RunCommand({"profctl", "status"}).ok()) << command;
  };
  follow({"profctl", "status"}, "`sudo (systemctl .*?)`");
  // Without privileges, it makes no trial run.
  follow({"setpriv", "--bounding-set=-all", "profctl", "doctor"}, "fix: sudo (systemctl .*)");
  EXPECT_EQ(UnitProperty("UnitFileState"), "enabled");
}

void ExpectRemovalKeepsHistoryAndConfiguration() {
  OutputOf({"dpkg", "--remove", "profd"});
  EXPECT_EQ(UnitProperty("ActiveState"), "inactive");
  EXPECT_FALSE(Exists("/usr/bin/profd"));
  EXPECT_THAT(ReadText(kServiceConfig), HasSubstr("frequency: 61"));
  EXPECT_NE(OutputOf({"ls", "/var/lib/profd"}), "");
}

class Package : public GuestTest {
 protected:
  void TearDown() override {
    if (GuestKernel().empty()) return;
    if (HasFailure()) puts(RunCommand({"journalctl", "--unit", "profd"}).out.c_str());
    RunCommand({"systemctl", "stop", "profd"});
    RunCommand({"umount", "--lazy", "/usr"});
  }
};

// One story, as each step takes seconds under emulation and needs the one before.
TEST_F(Package, InstallsAServiceThatProfilesReloadsRestartsAndKeepsItsHistory) {
  ASSERT_TRUE(Exists("/run/systemd/system")) << "this test needs scripts/guest --systemd";
  ASSERT_EQ(ReadText("/proc/sys/kernel/perf_event_paranoid"), "3\n");
  PrepareForDpkg();
  OutputOf({"dpkg", "--install", BuildPath(PROFD_DEB)});
  // With Type=notify, "running" means that the daemon has said that it is ready.
  ASSERT_EQ(UnitProperty("SubState"), "running");
  EXPECT_EQ(UnitProperty("UnitFileState"), "enabled");

  ExpectTheManualsExamplesToRun();
  ExpectReloads();
  ExpectNamesInAnotherUsersProcess();
  ExpectFewCapabilities();
  ExpectOnlyTheGroupIsServed();
  ExpectRestartAfterKill();
  ExpectTheAdvisedCommandsToStartIt();
  ExpectRemovalKeepsHistoryAndConfiguration();

  OutputOf({"dpkg", "--purge", "profd"});
  EXPECT_FALSE(Exists("/var/lib/profd"));
  EXPECT_FALSE(Exists(kServiceConfig));
}

}  // namespace
}  // namespace profd::test
