#include "tests/guest/machine/known_stacks.h"

#include <gtest/gtest.h>

namespace profd::test {

void ExpectSplitStacks(const Folded& profile, const Truth& truth, double tolerance) {
  const Folded worker = profile.OfProcess("split").Where(
      [](const FoldedStack& stack) { return stack.Has("worker") || stack.Truncated() || stack.Mentions("_leaf"); });
  const auto total = static_cast<double>(truth.at("shallow_leaf") + truth.at("callback_leaf") + truth.at("deep_leaf"));
  const auto expect_share = [&](const char* leaf, const std::vector<std::string_view>& path) {
    const double share = worker.Share([&](const FoldedStack& stack) { return stack.HasInOrder(path); });
    EXPECT_NEAR(share, static_cast<double>(truth.at(leaf)) / total, tolerance) << leaf << " in " << worker;
  };
  expect_share("shallow_leaf", {"start_thread", "worker", "shallow_leaf"});
  expect_share("callback_leaf", {"start_thread", "worker", "through_libc", "callback_leaf"});
  expect_share("deep_leaf", {"start_thread", "worker", "descend", "deep_leaf"});

  EXPECT_LE(worker.Share(&FoldedStack::Truncated), 0.01) << worker;
  for (const FoldedStack& stack : worker.stacks) {
    if (!stack.Has("deep_leaf") || stack.Truncated()) continue;
    EXPECT_EQ(stack.Count("descend"), 200);
  }
}

}  // namespace profd::test
