#include <gmock/gmock.h>

#include "tests/support/truth.h"
#include "tests/system/stacks/chains.h"

namespace profd::test {
namespace {

using Unwinding = Profiled;

TEST_F(Unwinding, EveryLinkerAndLoadAddressGivesTheSameChain) {
  const Command variants = {"static", "static_pie", "fixed", "high", "gold", "lld", "mold"};
  for (const std::string& variant : variants) ASSERT_TRUE(cgroup->Run({Workload("shapes_" + variant), "plain"}).ok());
  const Folded all = Dump();
  for (const std::string& variant : variants) {
    const Folded profile = all.OfProcess(("shapes_" + variant).substr(0, 15));
    EXPECT_TRUE(AlwaysThrough(profile, {"main", "outer", "inner", "spin"})) << variant;
    EXPECT_TRUE(MostlyComplete(profile, 0.9)) << variant;
  }
}

TEST_F(Unwinding, DebugFrameServesWhereThereIsNoEhFrame) {
  EXPECT_TRUE(AlwaysThrough(Shape("plain", "shapes_debug_frame"), {"main", "outer", "inner", "spin"}));
}

TEST_F(Unwinding, CodeWithNoTablesAtAllIsUnwound) {
  EXPECT_TRUE(AlwaysThrough(Shape("plain", "shapes_no_tables"), {"main", "outer", "inner", "spin"}));
}

TEST_F(Unwinding, MuslsSignalFramesAndStartAreUnwound) {
  PROFD_REQUIRE(Exists(Workload("shapes_musl")), "musl-tools is not installed");
  EXPECT_TRUE(AlwaysThrough(Shape("signal", "shapes_musl"), {"handler", "outer", "inner", "spin"},
                            {"main", "take_signal", "interrupted", "handler"}));
}

TEST_F(Unwinding, TheVdsoIsUnwound) {
  const Folded profile = Shape("vdso");
  EXPECT_TRUE(AlwaysThrough(profile, {"main", "read_clock"}));
  // The C library's function calls the vDSO's.
  const auto in_vdso = [](const FoldedStack& stack) { return HasChain(stack, {"clock_gettime", kVdsoClock}); };
  EXPECT_GT(profile.Share(in_vdso), 0.3) << profile;
}

TEST_F(Unwinding, SoAreEveryLinkersPltStubs) {
  for (const char* program : {"shapes", "shapes_gold", "shapes_lld", "shapes_mold"}) {
    // A stub is one jump, which a whole run's samples can miss.
    Folded in_stubs;
    for (int run = 0; run < 20 && in_stubs.stacks.empty(); ++run) {
      in_stubs = Shape("plt", program).OfProcess(program).Where([](const FoldedStack& stack) {
        return stack.leaf().starts_with("sched_getcpu") && stack.leaf().ends_with("plt");
      });
    }
    const auto from_its_caller = [](const FoldedStack& stack) {
      return ReachesEntry(stack) && HasChain(stack, {"main", "call_library", stack.leaf()});
    };
    EXPECT_EQ(in_stubs.Share(from_its_caller), 1) << program << in_stubs;
  }
}

TEST_F(Unwinding, ASignalHandlerShowsWhatItInterrupted) {
  EXPECT_TRUE(AlwaysThrough(Shape("signal"),
                            {"take_signal", "interrupted", kSignalReturn, "handler", "outer", "inner", "spin"}));
}

TEST_F(Unwinding, SoDoesOneOnASignalStack) {
  EXPECT_TRUE(AlwaysThrough(Shape("signal-stack"),
                            {"take_signal", "interrupted", kSignalReturn, "handler", "outer", "inner", "spin"}));
}

TEST_F(Unwinding, SoDoesOneInsideAnother) {
  EXPECT_TRUE(AlwaysThrough(Shape("nested-signal"), {kSignalReturn, "handler", "outer", "inner", "spin"},
                            {"interrupted", kSignalReturn, "nesting_handler", kSignalReturn}));
}

TEST_F(Unwinding, BothSidesOfAVforkAreComplete) {
  EXPECT_TRUE(AlwaysThrough(Shape("vfork"), {"main", "vforker", "outer", "inner", "spin"}));
  const Folded parent =
      Dump({"--type", "blocked"}).Where([](const FoldedStack& stack) { return stack.Mentions("vfork"); });
  EXPECT_TRUE(AlwaysThrough(parent, {"main", "vforker"}));
}

TEST_F(Unwinding, ACallThatNeverReturnsHasItsRealCaller) {
  EXPECT_TRUE(AlwaysThrough(Shape("noreturn"), {"main", "ends_in_call", "never_returns", "outer", "inner", "spin"}));
}

TEST_F(Unwinding, AFrameWithUntouchedPagesIsCrossed) {
  EXPECT_TRUE(AlwaysThrough(Shape("large"), {"main", "untouched", "outer", "inner", "spin"}));
}

TEST_F(Unwinding, SoIsAnUntouchedFrameLargerThanTheCap) {
  EXPECT_TRUE(AlwaysThrough(Shape("huge"), {"main", "untouched", "outer", "inner", "spin"}));
}

TEST_F(Unwinding, ARealignedFrameIsFoundByItsExpression) {
  EXPECT_TRUE(AlwaysThrough(Shape("expression"), {"main", "realigned", "outer", "inner", "spin"}));
}

Chain Recursion(std::string_view function, size_t depth) {
  Chain chain(depth, function);
  chain.insert(chain.begin(), "main");
  chain.insert(chain.end(), {"outer", "inner", "spin"});
  return chain;
}

TEST_F(Unwinding, ThreeThousandFramesAreAllThere) {
  EXPECT_TRUE(AlwaysThrough(Shape("deep"), Recursion("recurse", 3000)));
}

// At the default cap, such copies would fill the ring whenever the daemon was held up for a few milliseconds.
class SmallCap : public Profiled {
 protected:
  std::string Yaml() const override { return Profiled::Yaml() + "  max_stack_size: 64KiB\n"; }
};

TEST_F(SmallCap, FramePointersContinueAStackPastTheCap) {
  EXPECT_TRUE(AlwaysThrough(Shape("past-cap", "shapes_pointers"), Recursion("recurse_widely", 100)));
}

TEST_F(SmallCap, WithoutThemItSaysWhyItIsCutAndStatusGivesTheFix) {
  const Folded spinning = Shape("past-cap").Where([](const FoldedStack& stack) { return stack.Has("spin"); });
  EXPECT_EQ(spinning.Share([](const FoldedStack& stack) { return stack.frames[1] == "[truncated: stack too large]"; }),
            1)
      << spinning;
  EXPECT_THAT(daemon->Profctl({"status"}).out,
              testing::AllOf(testing::HasSubstr("shapes"), testing::HasSubstr("sampling.max_stack_size")));
}

TEST_F(Unwinding, AFiberIsNotPassedOffAsAWholeThread) {
  const Folded spinning = Shape("fiber").Where([](const FoldedStack& stack) { return stack.Has("spin"); });
  const auto cut_at_its_start = [](const FoldedStack& stack) {
    return HasChain(stack, {"[truncated: unknown stack]", kFiberStart, "fiber_start", "outer", "inner", "spin"});
  };
  EXPECT_EQ(spinning.Share(cut_at_its_start), 1) << spinning;
}

TEST_F(Unwinding, ALibraryLoadedWhereAnotherWasHasItsOwnNames) {
  const Folded profile =
      Profile({Workload("launcher"), "plugins", Workload("plugin_first.so"), Workload("plugin_second.so")});
  const Truth truth = ParseTruth(outcome.out);
  ASSERT_EQ(truth.at("first_address"), truth.at("second_address"));
  EXPECT_TRUE(AlwaysThrough(profile, {"use_first", "run_plugin", "plugin_entry", "first_work"}));
  EXPECT_TRUE(AlwaysThrough(profile, {"use_second", "run_plugin", "plugin_entry", "second_work"}));
}

}  // namespace
}  // namespace profd::test
