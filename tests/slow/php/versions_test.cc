#include "tests/support/conda.h"
#include "tests/system/languages/php_checks.h"

namespace profd::test {
namespace {

class PhpVersion : public testing::TestWithParam<const char*> {};

TEST_P(PhpVersion, HasItsSharesAndLinesAndNoStaleName) {
  PROFD_REQUIRE_BPF();
  PROFD_REQUIRE_CONDA();
  const std::string php = CondaEnvironment({GetParam()}) + "/bin/php";
  ExpectPhpShopIsRecorded(php);
  const Daemon daemon({.yaml = std::string(kFastSampling)});
  ShowARuntime(daemon);
  const TempDir dir;
  Serve(php, {php + "-cgi", "-n", "-b", dir.Path("socket")}, dir.Path("socket"), daemon.cgroup());
  ExpectJobsInTheirLanes(daemon.Dump(), "");
}

INSTANTIATE_TEST_SUITE_P(CondaForge, PhpVersion, testing::Values("php=8.0", "php=8.1", "php=8.5"));

}  // namespace
}  // namespace profd::test
