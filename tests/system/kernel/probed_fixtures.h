#pragma once

#include "tests/support/requirements.h"
#include "tests/system/kernel/probed_checks.h"

namespace profd::test {

class Probed : public testing::Test {
 protected:
  void SetUp() override {
    PROFD_REQUIRE_BPF();
    PROFD_REQUIRE(Exists("/sys/bus/event_source/devices/uprobe"), "this kernel has no uprobes");
  }

  // Runs the command that a summary advises.
  static Outcome FollowAdvice(const Outcome& recorded) {
    const std::string advice = QuotedCommand(recorded.err);
    return RunCommand({"sh", "-c", ProfctlPath() + advice.substr(advice.find(' '))});
  }

  TempDir dir_;
  std::string file_ = dir_.Path("probed.pprof");
};

class Heap : public Probed {
 protected:
  Outcome Record(const Command& command, const Command& options = {}) const {
    return RunCommand(
        Concat(Concat({ProfctlPath(), "record", "--heap", "-o", file_}, options), Concat({"--"}, command)));
  }

  // The command becomes the workload by an exec.
  void ExpectTheLeaksUnder(const std::string& library) const {
    const Outcome recorded = Record({"env", "LD_PRELOAD=" + library, Workload("leaky"), "200"});
    PROFD_REQUIRE(recorded.err.find("cannot be preloaded") == std::string::npos, library + " is not installed");
    ExpectTheLeaksAlone(recorded, file_);
  }
};

}  // namespace profd::test
