#include "tests/support/conda.h"
#include "tests/system/languages/java_checks.h"

namespace profd::test {
namespace {

class JavaVersion : public testing::TestWithParam<int> {
 protected:
  void SetUp() override {
    PROFD_REQUIRE_BPF();
    PROFD_REQUIRE_CONDA();
  }
  static std::string Program(const std::string& name) {
    return CondaEnvironment({"openjdk=" + std::to_string(GetParam())}) + "/bin/" + name;
  }
};

TEST_P(JavaVersion, HasItsSharesAndLinesAndNoStaleName) {
  const std::string java = Program("java");
  ExpectJavaShopIsRecorded(java);
  ExpectNoStaleJavaName(Recording(JavaChurn(java)).Dump());
  ExpectNamesAsTheJvmEnds(java);
}

TEST_P(JavaVersion, HasEveryKindOfFrameAndWait) {
  const Folded profile = ExpectEveryKindOfJavaFrameAndWait(Program("java"));
  if (GetParam() < 21) return;
  const std::string_view carrier = "java.util.concurrent.ForkJoinWorkerThread.run_[j]";
  EXPECT_GT(profile.UnderPath({carrier, "Kinds.virtual_[j]", "Kinds.fresh_[j]"}), 20'000) << profile;
  EXPECT_GT(profile.UnderPath({carrier, "[frames in the heap]", "Kinds.resumed_[j]"}), 20'000) << profile;
}

INSTANTIATE_TEST_SUITE_P(CondaForge, JavaVersion, testing::Values(8, 11, 21, 23, 25));

using RecentJava = JavaVersion;

TEST_P(RecentJava, AServerWithVirtualThreadsAndZgcIsWholeAndNamed) {
  ExpectJavaServerIsWholeAndNamed(Program("java"), {"-XX:+UseZGC", "Server", "3", "newVirtualThreadPerTaskExecutor"});
}

// The JDK's own streams and collections make for deep stacks, and for more code than the small cache holds.
TEST_P(RecentJava, JavacIsWholeAndNamed) {
  const TempDir work;
  OutputOf({Program("jar"), "xf", Program("../lib/jvm/lib/src.zip"), "java.base/java/util/stream",
            "java.base/java/util/concurrent"},
           {.directory = work.path()});
  const std::string script =
      R"(cd "$1" && exec "$0" $2 --patch-module java.base=java.base -d out $(find . -name '*.java'))";
  for (const char* option : {"", "-J-XX:ReservedCodeCacheSize=10m"}) {
    ExpectWholeAndNamed(
        OnceTheJvmIsRead(Recording({"sh", "-c", script, Program("javac"), work.path(), option}).Dump()));
  }
}

INSTANTIATE_TEST_SUITE_P(CondaForge, RecentJava, testing::Values(21, 25));

}  // namespace
}  // namespace profd::test
