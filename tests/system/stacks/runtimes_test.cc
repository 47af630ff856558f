#include <gmock/gmock.h>

#include <filesystem>

#include "tests/system/stacks/chains.h"

namespace profd::test {
namespace {

// Runtimes write their perf maps to /tmp, so these get one of their own, which goes when they do.
Command WithOwnTmp(const Command& command) {
  const std::filesystem::path workloads = std::filesystem::path(Workload("shapes")).parent_path();
  return Concat({"unshare", "--mount", "sh", "-c", R"(cd "$0" && mount -t tmpfs none /tmp && exec "$@")", workloads},
                command);
}

Command Node(const std::string& script, const Command& options = {}) {
  return WithOwnTmp(
      Concat({"/usr/bin/node", "--perf-basic-prof", "--interpreted-frames-native-stack", "--no-logfile-per-isolate",
              "--logfile=/tmp/v8.log", "-e", ReadText(SourcePath("tests/workloads/stacks/" + script))},
             options));
}

// The stacks that mention the last of these mention them all in this order, and reach the thread's entry.
testing::AssertionResult MostlyMentions(const Folded& profile, const Chain& texts, double share) {
  const Folded inside = profile.Where([&](const FoldedStack& stack) { return stack.Mentions(texts.back()); });
  const Folded wrong = inside.Where([&](const FoldedStack& stack) {
    auto text = texts.begin();
    for (const std::string& frame : stack.frames) {
      if (text != texts.end() && frame.find(*text) != std::string::npos) ++text;
    }
    return text != texts.end() || !ReachesEntry(stack);
  });
  if (inside.Total() < 10'000) return testing::AssertionFailure() << "too little time in it:\n" << profile;
  if (wrong.Total() > (1 - share) * inside.Total()) return testing::AssertionFailure() << "wrong stacks:\n" << wrong;
  return testing::AssertionSuccess();
}

using Runtimes = Profiled;

TEST_F(Runtimes, StrippedGoIsCompleteOnItsOwnStackInTheVdsoAndOnTheSystemStack) {
  PROFD_REQUIRE(Exists(Workload("chain_go")), "golang-go is not installed");
  const Folded profile = Profile({Workload("chain_go")});
  EXPECT_TRUE(AlwaysThrough(profile, {"main.worker", "main.repeat", "main.count"}));
  EXPECT_TRUE(MostlyMentions(profile, {"main.worker", "main.readClock", "time.now", "clock_gettime"}, 0.97));
  EXPECT_TRUE(
      MostlyMentions(profile, {"main.trace", "runtime.callers", "runtime.systemstack", "runtime.callers.func1"}, 0.97));
  EXPECT_TRUE(MostlyMentions(profile, {"main.descend", "runtime.morestack", "runtime.copystack"}, 0.97));
  EXPECT_TRUE(MostlyComplete(profile, 0.99));
}

TEST_F(Runtimes, CCalledFromGoAndGoCalledFromThatShowTheGoroutine) {
  PROFD_REQUIRE(Exists(Workload("chain_cgo")), "golang-go is not installed");
  const Folded profile = Profile({Workload("chain_cgo")});
  EXPECT_TRUE(AlwaysThrough(profile, {"c_outer", "c_spin"},
                            {"main.main", "main.callC", "runtime.cgocall", "runtime.asmcgocall", "c_outer"}));
  EXPECT_TRUE(AlwaysThrough(profile, {"main.goSpin"},
                            {"main.callC", "runtime.cgocall", "runtime.asmcgocall", "c_outer", "runtime.cgocallback"}));
}

TEST_F(Runtimes, ARustThreadIsCompleteAndListedWithItsStartFunction) {
  PROFD_REQUIRE(Exists(Workload("chain_rust")), "rustc is not installed");
  EXPECT_TRUE(AlwaysThrough(Profile({Workload("chain_rust")}), {"chain::worker", "chain::outer", "chain::spin"}));
  EXPECT_THAT(daemon->Profctl({"threads", "--cgroup", cgroup->path(), "--json"}).out,
              testing::HasSubstr("chain::worker"));
}

TEST_F(Runtimes, NodeAlternatesWithNativeCode) {
  PROFD_REQUIRE(Exists("/usr/bin/node"), "nodejs is not installed");
  const Folded profile = Profile(Node("chain.js"), {"--native"});
  EXPECT_TRUE(MostlyMentions(profile, {"node::Start", "jsOuter", "v8::Script::Run", "jsInner"}, 0.97));
  EXPECT_TRUE(MostlyComplete(profile, 0.95));
}

TEST_F(Runtimes, NodesFramelessStubsKeepTheirCaller) {
  PROFD_REQUIRE(Exists("/usr/bin/node"), "nodejs is not installed");
  const Folded inside =
      Profile(Node("stubs.js", {"--no-opt"})).Where([](const FoldedStack& stack) { return stack.Mentions("jsOuter"); });
  EXPECT_GT(inside.Share([](const FoldedStack& stack) { return stack.Mentions("jsInner"); }), 0.95) << inside;
}

class JavaTurnedOff : public Profiled {
  std::string Yaml() const override { return std::string(kFastSampling) + "runtimes:\n  except: [java]\n"; }
};

TEST_F(JavaTurnedOff, WithFramePointersAlternatesWithNativeCode) {
  PROFD_REQUIRE(Exists(Workload("Chain.class")), "default-jdk-headless is not installed");
  const std::string script = R"(cp Chain.class /tmp && exec /usr/bin/java -cp /tmp -XX:+PreserveFramePointer \
      -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -XX:-Inline \
      -Djdk.reflect.useDirectMethodHandle=false Chain)";
  const Folded profile = Profile(WithOwnTmp({"sh", "-c", script}));
  EXPECT_TRUE(
      MostlyMentions(profile, {"JavaMain", "Interpreter", "JVM_InvokeMethod", "Interpreter", "Chain.spin"}, 0.97));
  EXPECT_TRUE(MostlyComplete(profile, 0.95));
}

TEST_F(JavaTurnedOff, TheOptionsThatStatusAdvisesNameItsMethods) {
  PROFD_REQUIRE(Exists(Workload("Chain.class")), "default-jdk-headless is not installed");
  const auto share_named = [&](const std::string& options) {
    const std::string script =
        "cp Chain.class /tmp && exec /usr/bin/java -cp /tmp -XX:+PreserveFramePointer -XX:-Inline ";
    return Profile(WithOwnTmp({"sh", "-c", script + options + " Chain"})).Share([](const FoldedStack& stack) {
      return stack.Mentions("Chain.spin");
    });
  };
  EXPECT_EQ(share_named(""), 0);
  const std::string status = daemon->Profctl({"status"}).out;
  const size_t advice = status.find("-XX:", status.find("perf-PID.map"));
  ASSERT_NE(advice, std::string::npos) << status;
  // The profile holds both runs.
  EXPECT_GT(share_named(status.substr(advice, status.find(',', advice) - advice)), 0.25);
}

TEST_F(JavaTurnedOff, WithoutThemStatusAdvisesThatOption) {
  PROFD_REQUIRE(Exists(Workload("Chain.class")), "default-jdk-headless is not installed");
  const Folded profile =
      Profile(WithOwnTmp({"sh", "-c", "cp Chain.class /tmp && exec /usr/bin/java -cp /tmp -XX:-Inline Chain"}));
  EXPECT_GT(profile.Under("[truncated: JIT code without frame pointers]"), 0) << profile;
  EXPECT_THAT(daemon->Profctl({"status"}).out, testing::HasSubstr("-XX:+PreserveFramePointer"));
}

const Chain kToyChain = {"first_phase", "old outer_[j]", "native_helper", "old inner_[j]", "spin"};
const Chain kRenamedToyChain = {"second_phase", "new outer_[j]", "native_helper", "new inner_[j]", "spin"};
const Chain kUnnamedToyChain = {"first_phase", "[unnamed JIT code]_[j]", "native_helper", "[unnamed JIT code]_[j]",
                                "spin"};

TEST_F(Runtimes, APerfMapIsFoundInsideAContainerThatHasJustEnded) {
  EXPECT_TRUE(
      AlwaysThrough(Profile(Concat({"unshare", "--pid", "--fork"}, WithOwnTmp({"./toy_jit", "at-exit"}))), kToyChain));
}

TEST_F(Runtimes, GeneratedCodeIsNamedInAnyMemoryThatIsNoProgram) {
  for (const char* memory : {"memfd", "shared", "/dev/zero", "/tmp/code"}) {
    const Cgroup own(*cgroup, std::filesystem::path(memory).filename().string());
    ASSERT_TRUE(own.Run(WithOwnTmp({"./toy_jit", "early", memory})).ok()) << memory;
    EXPECT_TRUE(AlwaysThrough(daemon->Dump({"--cgroup", own.path()}), kToyChain)) << memory;
  }
}

TEST_F(Runtimes, GeneratedCodeKeepsItsCallerInItsPrologueAndEpilogue) {
  EXPECT_TRUE(
      AlwaysThrough(Profile(WithOwnTmp({"./toy_jit", "tiny"})), {"first_phase", "old outer_[j]", "old inner_[j]"}));
}

TEST_F(Runtimes, CodeThatIsReplacedKeepsTheNameOfItsTime) {
  Child jit = cgroup->Start(WithOwnTmp({"./toy_jit", "replaced"}), {.interactive = true});
  ASSERT_TRUE(jit.WaitForOutput("ready"));
  EXPECT_TRUE(AlwaysThrough(Dump(), kToyChain));
  jit.Send("\n");
  ASSERT_TRUE(jit.Wait().ok());
  const Folded profile = Dump();
  EXPECT_TRUE(
      AlwaysThrough(profile.Where([](const FoldedStack& stack) { return !stack.Has("second_phase"); }), kToyChain));
  EXPECT_TRUE(AlwaysThrough(profile.Where([](const FoldedStack& stack) { return stack.Has("second_phase"); }),
                            kRenamedToyChain));
}

TEST_F(Runtimes, CodeThatChurnsAmongSixtyThousandMappingsIsNamed) {
  const Child jit = cgroup->Start(WithOwnTmp({"./toy_jit", "churn"}), {.interactive = true});
  ASSERT_TRUE(jit.WaitForOutput("ready"));
  Dump();
  jit.Send("\n");
  ASSERT_TRUE(jit.WaitForOutput("done"));
  const Folded spinning = Dump().Where([](const FoldedStack& stack) { return stack.Has("spin"); });
  const auto in_second_phase = [](const FoldedStack& stack) { return stack.Has("second_phase"); };
  EXPECT_TRUE(AlwaysThrough(spinning.Where(std::not_fn(in_second_phase)), kToyChain));
  EXPECT_TRUE(AlwaysThrough(spinning.Where(in_second_phase), kRenamedToyChain));
}

TEST_F(Runtimes, APerfMapThatIsALinkOrAFifoCostsOnlyItsNames) {
  ASSERT_TRUE(cgroup->Run(WithOwnTmp({"./toy_jit", "link"})).ok());
  EXPECT_TRUE(AlwaysThrough(Profile(WithOwnTmp({"./toy_jit", "fifo"})), kUnnamedToyChain));
  EXPECT_THAT(daemon->Profctl({"status", "--json"}).out, testing::HasSubstr("the perf map is a link"));
}

TEST_F(Runtimes, SoDoesAHugeOne) {
  EXPECT_TRUE(AlwaysThrough(Profile(WithOwnTmp({"./toy_jit", "huge"})), kUnnamedToyChain));
}

}  // namespace
}  // namespace profd::test
