#pragma once

#include <fmt/format.h>

#include <map>

#include "tests/support/truth.h"
#include "tests/support/wait.h"
#include "tests/system/stacks/chains.h"

namespace profd::test {

// For the figures in the manual.
inline void PrintShare(std::string_view what, int64_t part, int64_t whole) {
  fmt::print("{}: {:.2f}%\n", what, 100.0 * part / whole);
}

// Has the daemon load the programs that read runtimes, which it does when it first sees one.
inline void ShowARuntime(const Daemon& daemon) {
  EXPECT_TRUE(WaitUntil([&] {
    daemon.cgroup().Run({"/usr/bin/python3", "-c", "sum(range(999999))"});
    return daemon.Dump().Under("<string>:<module>_[j]") > 0;
  }));
}

class Scripted : public Profiled {
 protected:
  void SetUp() override {
    const bool first = !daemon;
    Profiled::SetUp();
    if (first && daemon) ShowARuntime(*daemon);
  }
};

// For a workload that prints the CPU time of each of its call paths. Each has its share of the profile within three
// points, nearly all of their time is there, and nearly all stacks are whole.
inline void ExpectTrueShares(const Folded& profile, const Truth& truth, const std::map<std::string, Chain>& paths) {
  double true_total = 0;
  double total = 0;
  for (const auto& [name, frames] : paths) {
    true_total += static_cast<double>(truth.at(name));
    total += static_cast<double>(profile.UnderPath(frames));
  }
  ASSERT_GT(total, 0.85 * true_total) << profile;
  for (const auto& [name, frames] : paths) {
    EXPECT_NEAR(profile.UnderPath(frames) / total, truth.at(name) / true_total, 0.03) << name << "\n" << profile;
  }
  EXPECT_TRUE(MostlyComplete(profile, 0.99));
}

// For a real program: 99% of the stacks in its language are whole, and 99% of their script frames are named.
inline void ExpectWholeAndNamed(const Folded& profile) {
  const auto is_script = [](const std::string& frame) { return frame.ends_with("_[j]") || frame.ends_with("_[i]"); };
  const auto is_unnamed = [&](const std::string& frame) { return is_script(frame) && frame.starts_with("[unnamed"); };
  const Folded scripted = profile.Where(
      [&](const FoldedStack& stack) { return stack.Truncated() || std::ranges::any_of(stack.frames, is_script); });
  int64_t frames = 0;
  int64_t unnamed = 0;
  for (const FoldedStack& stack : scripted.stacks) {
    frames += stack.value * std::ranges::count_if(stack.frames, is_script);
    unnamed += stack.value * std::ranges::count_if(stack.frames, is_unnamed);
  }
  PrintShare("whole stacks", scripted.Total() - scripted.Sum(&FoldedStack::Truncated), scripted.Total());
  PrintShare("named frames", frames - unnamed, frames);
  EXPECT_GT(scripted.Total(), 300'000) << profile;
  EXPECT_TRUE(MostlyComplete(scripted, 0.99));
  EXPECT_LT(unnamed, 0.01 * frames) << scripted;
}

}  // namespace profd::test
