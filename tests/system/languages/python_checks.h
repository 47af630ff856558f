#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "tests/support/recording.h"
#include "tests/system/languages/paths.h"

// What must hold of every build of Python.
namespace profd::test {

inline std::string PythonScript(const std::string& name) { return SourcePath("tests/workloads/python/" + name); }

inline void ExpectShopsShares(const Folded& profile, const Truth& truth) {
  ExpectTrueShares(profile, truth,
                   {{"pure", {"shop.py:main_[j]", "shop.py:pure_[j]"}},
                    {"native", {"shop.py:main_[j]", "shop.py:native_[j]"}},
                    {"callbacks", {"shop.py:main_[j]", "shop.py:callbacks_[j]"}}});
  // Native frames are where they belong: hashing is called by one function, and calls none.
  const Folded hashing = profile.Where([](const FoldedStack& stack) { return stack.Has("SHA256_Update"); });
  EXPECT_GT(hashing.UnderPath({"shop.py:native_[j]", "SHA256_Update"}), 0.8 * truth.at("native")) << profile;
  EXPECT_GT(profile.UnderPath({"shop.py:callbacks_[j]", "shop.py:weight_[j]"}), 0.5 * truth.at("callbacks")) << profile;
}

inline void ExpectShopIsRecorded(const std::string& python) {
  const Recording recording({python, PythonScript("shop.py"), "2"});
  ExpectShopsShares(recording.Dump(), recording.truth());
  const Folded lines = recording.Dump({"--lines"});
  EXPECT_GT(lines.Sum([](const FoldedStack& stack) {
    return stack.Has("shop.py:pure (shop.py:30)_[j]") && stack.Mentions("total (shop.py:16)");
  }),
            0.5 * recording.truth().at("pure"))
      << lines;
}

// churn.py's function N runs under lane N % 5, and its file has its number.
inline void ExpectNoStaleName(const Folded& profile) {
  int64_t in_lanes = 0;
  int64_t named = 0;
  for (const FoldedStack& stack : profile.stacks) {
    const auto lane =
        std::ranges::find_if(stack.frames, [](const auto& frame) { return frame.starts_with("churn.py:lane_"); });
    if (lane == stack.frames.end()) continue;
    in_lanes += stack.value;
    const auto job =
        std::find_if(lane, stack.frames.end(), [](const auto& frame) { return frame.starts_with("made_"); });
    if (job == stack.frames.end()) continue;
    named += stack.value;
    const std::string number = job->substr(std::string_view("made_").size(), 4);
    EXPECT_EQ(*job, fmt::format("made_{0}.py:job_{0}_[j]", number));
    EXPECT_EQ(*lane, "churn.py:lane_" + std::to_string(std::stoi(number) % 5) + "_[j]") << *job;
  }
  PrintShare("named under churn", named, in_lanes);
  EXPECT_GT(named, 0.98 * in_lanes) << profile;
  EXPECT_GT(named, 100'000) << profile;
}

inline void ExpectConvoyIsExplained(const std::string& python) {
  const Recording recording({python, PythonScript("convoy.py")});
  const Folded serving = recording.Dump({"--type", "blocked"}).Where([](const FoldedStack& stack) {
    return stack.Has("convoy.py:serve_[j]");
  });
  // It sleeps for half a millisecond, and then waits for five.
  const Folded convoy = recording.Dump({"--type", "blocked", "--reason", "gil", "--wakers"});
  EXPECT_GT(convoy.Under("convoy.py:serve_[j]"), 0.6 * serving.Total());
  EXPECT_GT(convoy.UnderPath({"convoy.py:serve_[j]", "[GIL]", "--", "convoy.py:crunch_[j]", "convoy.py:report_[j]"}),
            0.9 * convoy.Under("convoy.py:serve_[j]"))
      << convoy;
  const Command by_waker = {"top", "--type", "blocked", "--reason", "gil", "--by", "waker"};
  EXPECT_THAT(recording.Profctl(by_waker).out, testing::HasSubstr(" convoy.py, in convoy.py:crunch"));
  const Folded running = recording.Dump();
  EXPECT_GT(running.UnderPath({"convoy.py:tidy_[j]", "[garbage collection]"}), 160'000) << running;
  EXPECT_EQ(running.UnderPath({"convoy.py:crunch_[j]", "[garbage collection]"}), 0) << running;
}

}  // namespace profd::test
