#include <gmock/gmock.h>

#include <algorithm>

#include "tests/support/daemon.h"
#include "tests/support/requirements.h"

namespace profd::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

const Command kWithoutRoot = {"setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"};
const Command kWithoutCapabilities = {"setpriv", "--bounding-set=-all", "--inh-caps=-all"};
const Command kWithoutBtf = {"unshare", "--mount", "sh", "-c", "mount -t tmpfs empty /sys/kernel/btf && exec \"$@\"",
                             "sh"};
const Command kOnAnOldKernel = {"setarch", "--uname-2.6"};

class UnfitMachine : public testing::Test {
 protected:
  void SetUp() override { PROFD_REQUIRE_BPF(); }

  // The daemon and `record` each fail with one line, and `record` neither runs its command nor leaves a file.
  static void ExpectRefusal(const Command& wrapper, const testing::Matcher<std::string>& message) {
    const Daemon daemon({.start = false});
    OutputOf({"chmod", "a+rwX", daemon.dir().path(), daemon.ConfigPath()});
    const std::string recording = daemon.dir().Path("refused.pprof");
    for (const Command& command : {Command{ProfdPath(), "--config", daemon.ConfigPath()},
                                   Command{ProfctlPath(), "record", "-o", recording, "--", "echo", "ran"}}) {
      const Outcome outcome = RunCommand(Concat(wrapper, command));
      EXPECT_EQ(outcome.status, 1) << outcome;
      EXPECT_EQ(outcome.out, "");
      EXPECT_THAT(outcome.err, message);
      EXPECT_EQ(std::ranges::count(outcome.err, '\n'), 1) << outcome;
    }
    EXPECT_FALSE(Exists(recording));
    EXPECT_FALSE(Exists(daemon.SocketPath()));
  }
};

TEST_F(UnfitMachine, WithoutRootTheFixIsSudo) {
  ExpectRefusal(kWithoutRoot, AllOf(HasSubstr("root"), HasSubstr("sudo")));
}

TEST_F(UnfitMachine, RootInAContainerLearnsWhichCapabilityItLacks) {
  ExpectRefusal(kWithoutCapabilities, HasSubstr("CAP_"));
}

TEST_F(UnfitMachine, WithoutBtfTheFixIsAKernelOption) {
  ExpectRefusal(kWithoutBtf, AllOf(HasSubstr("no BTF"), HasSubstr("CONFIG_DEBUG_INFO_BTF")));
}

TEST_F(UnfitMachine, AShiftedClockIsRefused) {
  ExpectRefusal({"unshare", "--time", "--fork", "--monotonic=5"}, HasSubstr("time namespace"));
}

TEST_F(UnfitMachine, AnOldKernelThatLacksSomethingIsNamedWithTheOldestThatWorks) {
  ExpectRefusal(Concat(kWithoutBtf, kOnAnOldKernel), AllOf(HasSubstr("Linux 2.6."), HasSubstr("6.1 or newer")));
}

// Its version also says that reading user memory can deadlock it, so the fix has to be found in its code.
TEST_F(UnfitMachine, AKernelThatOnlyCallsItselfOldWorksInFull) {
  const TempDir dir;
  const std::string file = dir.Path("old.pprof");
  OutputOf(Concat(kOnAnOldKernel, {ProfctlPath(), "record", "-o", file, "--", Workload("split"), "0.1"}));
  EXPECT_THAT(OutputOf({ProfctlPath(), "dump", "--input", file}), HasSubstr("start_thread;worker;"));
}

}  // namespace
}  // namespace profd::test
