#include "tests/support/guest.h"
#include "tests/system/kernel/probed_checks.h"

namespace profd::test {
namespace {

class ProbedRecordings : public GuestTest {
 protected:
  TempDir dir_;
  std::string file_ = dir_.Path("probed.pprof");
};

TEST_F(ProbedRecordings, LiveAllocationsAreExact) {
  ExpectTheLeaksAlone(RunCommand({ProfctlPath(), "record", "--heap", "-o", file_, "--", Workload("leaky"), "20"}),
                      file_);
}

TEST_F(ProbedRecordings, SlowCallsAreRecordedAlone) {
  ExpectTheSlowCallsAlone(RunCommand({ProfctlPath(), "func", "handle_request", "--slower-than", "300ms", "-o", file_,
                                      "--", Workload("requests"), "50", "300"}),
                          file_, /*emulated=*/true);
}

}  // namespace
}  // namespace profd::test
