#include <gmock/gmock.h>

#include <thread>

#include "tests/system/stacks/chains.h"

namespace profd::test {
namespace {

constexpr std::string_view kGenerated = "[unnamed JIT code]_[j]";

class Detours : public Profiled {
 protected:
  // Only this run's stacks.
  Folded Take(const std::string& mode, const std::string& program = "detours") {
    running.emplace(cgroup->Start({Workload(program), mode}, {.interactive = true}));
    if (!running->WaitForOutput("ready")) {
      EXPECT_TRUE(running->Wait().ok());
    }
    return Dump({"--pid", std::to_string(running->pid())});
  }

  std::optional<Child> running;
};

// Every stack that spins is `chain`, from its marker on.
testing::AssertionResult AlwaysCut(const Folded& profile, const Chain& chain) {
  const Folded spinning = profile.Where([](const FoldedStack& stack) { return stack.Has("spin"); });
  if (spinning.Share([&](const FoldedStack& stack) { return HasChain(stack, chain); }) == 1) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << spinning;
}

TEST_F(Detours, ReturnProbesHideNoCallerFromSamplesWaitsOrWakers) {
  PROFD_REQUIRE(Exists("/sys/bus/event_source/devices/uprobe"), "this kernel has no uprobes");
  EXPECT_TRUE(AlwaysThrough(Take("probed"), {"main", "probed", "stage", "stage", "inner", "spin"}));
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  const Folded blocked = Dump({"--type", "blocked"});
  EXPECT_TRUE(AlwaysThrough(blocked, {"main", "probed", "stage", "stage", "nap"}));
  EXPECT_TRUE(AlwaysThrough(blocked, {"main", "probed", "stage", "stage", "wait_for_line"}));
  const Folded woken =
      Dump({"--type", "blocked", "--wakers"}).Where([](const FoldedStack& stack) { return stack.Has("wake"); });
  const auto whole = [](const FoldedStack& stack) {
    return HasChain(stack, {"wake", "stage", "stage", "probed", "main"}) && !stack.Truncated();
  };
  EXPECT_EQ(woken.Share(whole), 1) << woken;
}

TEST_F(Detours, NorFromSamplesInsideTheProbes) {
  PROFD_REQUIRE(Exists("/sys/bus/event_source/devices/uprobe"), "this kernel has no uprobes");
  const Folded probing =
      Take("probed_often").Where([](const FoldedStack& stack) { return !stack.Has("probe_return"); });
  const Folded inside = probing.Where([](const FoldedStack& stack) { return stack.Has("probed_often"); });
  EXPECT_TRUE(AlwaysThrough(inside, {"main", "probed_often", "call_often"}));
  EXPECT_GT(inside.Under("pushes_first"), 0) << inside;
  EXPECT_GT(inside.Under("moves_first"), 0) << inside;
  // For a few instructions of each hit, the kernel's records disagree with the stack.
  EXPECT_TRUE(MostlyComplete(probing, 0.93));
  EXPECT_EQ(probing.Under("[truncated: bad frame]"), 0) << probing;
}

TEST_F(Detours, AGeneratedStubWithNoFrameKeepsItsCaller) {
  for (const char* program : {"detours", "detours_pointers"}) {
    EXPECT_TRUE(
        AlwaysThrough(Take("stub", program), {"main", "stub", kGenerated, "evaluate", kGenerated, "inner", "spin"}));
  }
}

TEST_F(Detours, SoDoesAGeneratedLeaf) {
  for (const char* program : {"detours", "detours_pointers"}) {
    EXPECT_TRUE(AlwaysThrough(Take("frameless_leaf", program), {"call_generated", kGenerated})) << program;
  }
}

TEST_F(Detours, AnOldReturnAddressInAGeneratedFrameIsNoCaller) {
  EXPECT_TRUE(AlwaysThrough(Take("stale_return"), {"call_generated", kGenerated}));
}

TEST_F(Detours, RulesLeadFromAnotherStackBackToTheThreads) {
  EXPECT_TRUE(AlwaysThrough(Take("switcher"), {"main", "switcher", "on_stack", "inner", "spin"}));
  EXPECT_TRUE(AlwaysThrough(Take("linked_switcher"), {"main", "linked_switcher", "on_linked_stack", "inner", "spin"}));
  EXPECT_TRUE(AlwaysThrough(Take("thread_switcher"), {"switch_in_thread", "switcher", "on_stack", "inner", "spin"}));
}

TEST_F(Detours, RulesThatLeadToAStackThatIsNotCopiedAreNotBlamed) {
  EXPECT_TRUE(
      AlwaysCut(Take("there_and_back"), {"[truncated: continues on another stack]", "on_linked_stack", "inner"}));
}

TEST_F(Detours, AFiberOnItsThreadsStackEndsAtItsStart) {
  for (const char* program : {"detours", "detours_pointers"}) {
    EXPECT_TRUE(AlwaysCut(Take("fiber_on_own_stack", program), {"[truncated: unknown stack]", kFiberStart, "inner"}));
  }
}

// Each of these takes the fix that status gives.
class Advice : public Detours {
 protected:
  static void ExpectAdvised(const std::string& fix) {
    EXPECT_THAT(daemon->Profctl({"status"}).out, testing::HasSubstr(fix));
  }
};

TEST_F(Advice, FramePointersReachTheStartOfADeepFiber) {
  EXPECT_TRUE(AlwaysCut(Take("deep_fiber"), {"[truncated: unknown stack]", "recurse_widely"}));
  ExpectAdvised("-fno-omit-frame-pointer");
  EXPECT_TRUE(AlwaysCut(Take("deep_fiber", "detours_pointers"), {"[truncated: unknown stack]", kFiberStart, "wide"}));
}

TEST_F(Advice, UnwindTablesCompleteAStackThatHadNone) {
  EXPECT_TRUE(
      AlwaysCut(Take("interpreter", "detours_no_tables"), {"[truncated: no unwind data]", "interpret", "inner"}));
  ExpectAdvised("-fasynchronous-unwind-tables");
  EXPECT_TRUE(AlwaysThrough(Take("interpreter"), {"main", "interpreter", "interpret", "inner", "spin"}));
}

TEST_F(Advice, SoDoTheRightCfiDirectives) {
  EXPECT_TRUE(AlwaysCut(Take("call_no_cfi"), {"[truncated: no unwind data]", "no_cfi", "inner"}));
  ExpectAdvised("assembly needs CFI directives");
  EXPECT_TRUE(AlwaysCut(Take("call_wrong_cfi"), {"[truncated: bad frame]", "wrong_cfi", "inner"}));
  ExpectAdvised("check the CFI directives");
  EXPECT_TRUE(AlwaysThrough(Take("call_right_cfi"), {"main", "call_right_cfi", "right_cfi", "inner", "spin"}));
}

TEST_F(Advice, ALargerCapCompletesALargeStack) {
  {
    const Daemon capped(DaemonOptions{.yaml = Yaml() + "  max_stack_size: 64KiB\n"});
    ASSERT_TRUE(capped.cgroup().Run({Workload("detours"), "wide"}).ok());
    EXPECT_TRUE(AlwaysCut(capped.Dump(), {"[truncated: stack too large]", "recurse_widely"}));
  }
  EXPECT_TRUE(AlwaysThrough(Take("wide"), {"recurse_widely", "inner", "spin"}, {"main", "wide"}));
}

}  // namespace
}  // namespace profd::test
