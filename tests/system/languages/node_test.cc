#include "tests/system/languages/node_checks.h"

namespace profd::test::node {
namespace {

using testing::HasSubstr;

constexpr const char* kNode = "/usr/bin/node";

class Node : public Scripted {
 protected:
  void SetUp() override {
    PROFD_REQUIRE(Exists(kNode), "nodejs is not installed");
    Scripted::SetUp();
  }
  std::string Yaml() const override { return std::string(kYaml); }
};

TEST_F(Node, ThreePathsHaveTheirSharesAndLinesUnderRecord) { ExpectShopIsRecorded(kNode); }

TEST_F(Node, ACollectionDuringTheFirstSamplesCostsNoLines) {
  const Recording recording({"sh", "-c", R"("$0" -e 'setTimeout(() => {}, 400)' && "$0" "$@")", kNode, "--expose-gc",
                             "--compact-on-every-full-gc", "--no-compact-code-space", "--no-turbo-inlining",
                             "--no-use-osr", Script("moved.js")});
  const int64_t in_count = WithoutSuffixes(recording.Dump()).Under("moved.js:count");
  const Folded lines = WithoutSuffixes(recording.Dump({"--lines"}));
  ASSERT_GT(in_count, 0) << lines;
  EXPECT_GT(lines.Under("moved.js:count (moved.js:11)"), 0.7 * in_count) << lines;
}

TEST_F(Node, EveryKindOfFrameAndWaitIsNamed) {
  ExpectEveryKindOfFrameAndWait(*daemon, kNode);
  ExpectWorkersAndPauses(*daemon, kNode);
}

TEST_F(Node, FunctionsThatAreMadeAndFreedNeverGetAStaleName) { ExpectNoStaleName(*daemon, kNode); }

TEST_F(Node, ForgedFunctionsCostOnlyTheirNames) {
  ASSERT_TRUE(daemon->cgroup().Run({Workload("forged_node"), "0.03"}).ok());
  Dump();  // by now, the executable is known
  const Folded profile = Profile({Workload("forged_node"), "0.3"});
  EXPECT_TRUE(AlwaysThrough(profile, {"spin"}, {"main"}));
  EXPECT_GT(profile.Under("[unnamed script function]_[j]"), 150'000) << profile;
  EXPECT_NEAR(profile.Under("<eval>:sound_[j]"), 100'000, 30'000) << profile;
}

TEST_F(Node, AVersionThatCannotBeReadKeepsItsNativeFramesAndSaysSo) {
  const std::string problem = "V8 99.3 is not supported";
  const Folded profile = Profile({Workload("future_node"), "0.1"});
  EXPECT_TRUE(AlwaysThrough(profile, {"main", "[unnamed JIT code]_[j]", "spin"}));
  EXPECT_GT(profile.Share([&](const FoldedStack& stack) { return stack.Mentions(problem); }), 0.9) << profile;
  EXPECT_THAT(daemon->Profctl({"status"}).out, testing::AllOf(HasSubstr(problem), HasSubstr("node 18, 20, 22 or 24")));
}

TEST(NodePrograms, AnHttpServerAndTscAreWholeAndNamed) {
  PROFD_REQUIRE_BPF();
  PROFD_REQUIRE(Exists("/usr/bin/tsc"), "node-typescript is not installed");
  ExpectRealProgramsAreWholeAndNamed(kNode);
}

TEST(NodeBeforeTheDaemon, HasItsSharesAndInlinedFramesWithoutLines) {
  PROFD_REQUIRE_BPF();
  PROFD_REQUIRE(Exists(kNode), "nodejs is not installed");
  Daemon daemon({.yaml = std::string(kFastSampling), .start = false});
  Child shop = daemon.cgroup().Start({kNode, Script("shop.js"), "2"}, {.interactive = true});
  ASSERT_TRUE(shop.WaitForOutput("ready"));
  daemon.Start();
  daemon.Dump();  // by now, the executable is known
  shop.Send("\n");
  const std::string output = shop.Wait().out;
  const Folded profile = daemon.Dump();
  ExpectShopsShares(profile, output);
  EXPECT_GT(profile.Under("shop.js:weight_[i]"), 0) << profile;
}

}  // namespace
}  // namespace profd::test::node
