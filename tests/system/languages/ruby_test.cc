#include "tests/system/languages/ruby_checks.h"

namespace profd::test {
namespace {

const std::string kRuby = FirstMatch("/usr/bin/ruby3.?");

using Ruby = Scripted;

TEST_F(Ruby, ThreePathsHaveTheirSharesAndLinesUnderRecord) { ExpectRubyShopIsRecorded({kRuby}); }

TEST_F(Ruby, WaitsHaveTheirReasonsAndAConvoyItsCause) { ExpectRubysWaitsAreExplained({kRuby}); }

TEST_F(Ruby, MethodsThatAreMadeAndFreedNeverGetAStaleName) {
  ExpectJobsInTheirLanes(Profile(RubyRunning({kRuby}, "churn.rb")), "Object#");
}

TEST_F(Ruby, ForgedFramesCostOnlyTheirNames) {
  daemon->cgroup().Run({Workload("forged_ruby_3_1")});
  Dump();  // by now, the executable is known
  ExpectForgeryCostsOnlyNames(Profile({Workload("forged_ruby_3_1")}));
}

TEST_F(Ruby, AVersionThatCannotBeReadKeepsItsNativeFramesAndSaysSo) {
  ExpectNativeFramesAnd("Ruby 3.99 is not supported", Profile({Workload("forged_ruby_3_99")}), *daemon);
}

TEST(RubyBeforeTheDaemon, HasItsShares) {
  PROFD_REQUIRE_BPF();
  const auto [profile, truth] = ProfileAttached(RubyRunning({kRuby}, "shop.rb", {"2", "wait"}));
  ExpectRubyShopsShares(profile, truth);
}

}  // namespace
}  // namespace profd::test
