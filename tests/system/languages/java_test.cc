#include "tests/system/languages/java_checks.h"

namespace profd::test {
namespace {

constexpr const char* kJava = "/usr/bin/java";

class Java : public testing::Test {
  void SetUp() override {
    PROFD_REQUIRE_BPF();
    PROFD_REQUIRE(Exists(Workload("java")), "default-jdk-headless is not installed");
  }
};

TEST_F(Java, ThreePathsHaveTheirSharesAndLinesUnderRecord) { ExpectJavaShopIsRecorded(kJava); }

TEST_F(Java, ClassesThatAreUnloadedNeverLeaveAStaleName) { ExpectNoStaleJavaName(Recording(JavaChurn(kJava)).Dump()); }

TEST_F(Java, AThreadThatWaitsUntilItsJvmEndsIsNamed) { ExpectNamesAsTheJvmEnds(kJava); }

TEST_F(Java, EveryKindOfFrameAndWaitIsNamedAndNoneByAPerfMap) { ExpectEveryKindOfJavaFrameAndWait(kJava); }

TEST_F(Java, AServerWithAThreadPoolIsWholeAndNamed) { ExpectJavaServerIsWholeAndNamed(kJava); }

TEST_F(Java, ASlowStartDelaysNoNames) {
  const Recording recording(JavaCommand(kJava, {"-Xms512m", "-XX:+AlwaysPreTouch", "Churn"}));
  ExpectNoStaleJavaName(OnceTheJvmIsRead(recording.Dump()));
}

TEST_F(Java, JavacIsWholeAndNamed) {
  const TempDir classes;
  const Recording recording(
      {"sh", "-c", R"(exec /usr/bin/javac -d "$0" "$1"/*.java)", classes.path(), SourcePath("tests/workloads/java")});
  ExpectWholeAndNamed(OnceTheJvmIsRead(recording.Dump()));
}

TEST_F(Java, StartedBeforeTheDaemonIsNamedRunningAndAsleep) {
  Daemon daemon({.yaml = std::string(kFastSampling), .start = false});
  const Cgroup busy(daemon.cgroup(), "busy");
  const Cgroup stuck(daemon.cgroup(), "stuck");
  Child shop = busy.Start(JavaCommand(kJava, {"Shop", "wait"}), {.interactive = true});
  const Child sleeper = stuck.Start(JavaCommand(kJava, {"Stuck"}));
  ASSERT_TRUE(shop.WaitForOutput("ready") && sleeper.WaitForOutput("ready"));
  daemon.Start();
  const Command waits = {"--cgroup", stuck.path(), "--type", "blocked"};
  const Command locks = Concat(waits, {"--reason", "lock"});
  const int64_t unread = daemon.Dump(locks).Sum(&FoldedStack::Truncated);  // by now, both JVMs have been read
  shop.Send("\n");
  const Truth truth = ParseTruth(shop.Wait().out);
  ExpectJavaShopsShares(daemon.Dump({"--cgroup", busy.path()}), truth);

  const Folded locked = daemon.Dump(locks);
  const int64_t since_read = locked.Total() - unread;
  EXPECT_GT(locked.Under("Stuck.take_[j]"), 0.9 * since_read) << locked;
  EXPECT_GT(daemon.Dump(Concat(waits, {"--reason", "sleep"})).Under("Stuck.nap_[j]"), 0.4 * since_read);
  const std::string table = daemon.Profctl(Concat({"top", "-n", "0"}, waits)).out;
  // The column before the module has the idle time.
  EXPECT_THAT(table, testing::ContainsRegex("s +java.util.concurrent +[a-z.]*ThreadPoolExecutor.getTask")) << table;
  EXPECT_THAT(table, testing::ContainsRegex("FUNCTION\n[^\n]* Stuck.take\n")) << "in the first row";
  EXPECT_THAT(daemon.Profctl({"threads", "--cgroup", stuck.path()}).out,
              testing::HasSubstr("deadlocked-with-a-long-name"));
}

}  // namespace
}  // namespace profd::test
