#include "tests/support/conda.h"
#include "tests/system/languages/node_checks.h"

namespace profd::test::node {
namespace {

class NodeVersion : public testing::TestWithParam<const char*> {};

TEST_P(NodeVersion, HasItsSharesTiersAndWaitsAndNoStaleName) {
  PROFD_REQUIRE_BPF();
  PROFD_REQUIRE_CONDA();
  const std::string node = CondaEnvironment({GetParam()}) + "/bin/node";
  ExpectShopIsRecorded(node);
  const Daemon daemon({.yaml = std::string(kYaml)});
  ExpectEveryKindOfFrameAndWait(daemon, node);
  ExpectWorkersAndPauses(daemon, node);
  ExpectNoStaleName(daemon, node);
  ExpectRealProgramsAreWholeAndNamed(node);
}

INSTANTIATE_TEST_SUITE_P(CondaForge, NodeVersion, testing::Values("nodejs=18", "nodejs=22", "nodejs=24"));

}  // namespace
}  // namespace profd::test::node
