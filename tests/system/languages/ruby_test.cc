#include "tests/system/languages/ruby_checks.h"

namespace profd::test {
namespace {

const std::string kRuby = FirstMatch("/usr/bin/ruby3.?");

using Ruby = Scripted;

TEST_F(Ruby, ThreePathsHaveTheirSharesAndLinesUnderRecord) {
  ExpectRubyShopIsRecorded({kRuby}, /*names_its_evaluator=*/kRuby < "/usr/bin/ruby3.3");
}

TEST_F(Ruby, WaitsHaveTheirReasonsAndAConvoyItsCause) { ExpectRubysWaitsAreExplained({kRuby}); }

TEST_F(Ruby, MethodsThatAreMadeAndFreedNeverGetAStaleName) {
  ExpectJobsInTheirLanes(Profile(RubyRunning({kRuby}, "churn.rb")), "Object#");
}

TEST_F(Ruby, RdocIsWholeAndNamed) {
  const TempDir dir;
  const Folded profile =
      Profile({kRuby, FirstMatch("/usr/bin/rdoc3.?"), "--quiet", "--output", dir.Path("doc"),
               FirstMatch("/usr/lib/ruby/3.?.0/optparse.rb"), FirstMatch("/usr/lib/ruby/3.?.0/net")});
  ExpectWholeAndNamed(profile);
  EXPECT_GT(profile.UnderPath({"RDoc::RDoc#document_[j]", "RDoc::Parser::Ruby#scan_[j]"}), 0) << profile;
  EXPECT_GT(profile.Under("RDoc::RDoc#document_[j]"), 0.6 * profile.Total()) << profile;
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
