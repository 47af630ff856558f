#pragma once

#include "tests/system/languages/scripts.h"

// What must hold of every build of Ruby.
namespace profd::test {

inline Command RubyRunning(const Command& ruby, const std::string& script, const Command& arguments = {}) {
  return Concat(Concat(ruby, {"--disable-gems", SourcePath("tests/workloads/ruby/" + script)}), arguments);
}

inline void ExpectRubyShopsShares(const Folded& profile, const Truth& truth) {
  ExpectTrueShares(profile, truth,
                   {{"pure", {"shop.rb:<main>_[j]", "Object#main_[j]", "block in Object#main_[j]", "Clerk#pure_[j]"}},
                    {"native", {"Object#main_[j]", "Clerk#native_[j]"}},
                    {"callbacks", {"Object#main_[j]", "Clerk#callbacks_[j]"}}});
  const auto share = [&](const Chain& path) { return 1.0 * profile.UnderPath(path) / profile.Under(path.front()); };
  EXPECT_GT(share({"Clerk#pure_[j]", "Cart#total_[j]"}), 0.9) << profile;
  EXPECT_GT(share({"Clerk#native_[j]", "deflate"}), 0.7) << profile;
  EXPECT_GT(share({"Clerk#callbacks_[j]", "block in Clerk#callbacks_[j]", "Scale.weight_[j]"}), 0.4) << profile;
}

inline void ExpectRubyShopIsRecorded(const Command& ruby, bool names_its_evaluator = true) {
  const Recording recording(RubyRunning(ruby, "shop.rb", {"2"}));
  const Folded profile = recording.Dump();
  ExpectRubyShopsShares(profile, recording.truth());
  // The extension is between the method that calls it and the block that it calls.
  const int64_t through_c = profile.Sum([](const FoldedStack& stack) {
    const auto block = std::ranges::find(stack.frames, "block in Clerk#callbacks_[j]");
    return block != stack.frames.end() && block[-1].starts_with("stri");
  });
  if (names_its_evaluator) {
    EXPECT_GT(through_c, 0.95 * profile.Under("block in Clerk#callbacks_[j]")) << profile;
  }
  const Folded lines = recording.Dump({"--lines"});
  EXPECT_GT(
      lines.UnderPath({"Object#main (shop.rb:36)_[j]", "Clerk#pure (shop.rb:26)_[j]", "Cart#total (shop.rb:11)_[j]"}),
      0.9 * profile.Under("Cart#total_[j]"))
      << lines;
  EXPECT_GT(lines.Under("shop.rb:<main> (shop.rb:50)_[j]"), 0.99 * profile.Under("Object#main_[j]")) << lines;
}

inline void ExpectRubysWaitsAreExplained(const Command& ruby) {
  const Recording recording(RubyRunning(ruby, "stuck.rb"));
  const Folded all = recording.Dump({"--type", "blocked", "--idle"});
  for (const auto& [method, reason] : std::map<std::string, std::string>{
           {"take", "lock"}, {"work", "condition"}, {"expect", "condition"}, {"nap", "sleep"}, {"serve", "gil"}}) {
    const Folded waits = recording.Dump({"--type", "blocked", "--idle", "--reason", reason});
    EXPECT_GT(waits.Under("Object#" + method + "_[j]"), 150'000) << method << "\n" << all;
  }
  const Folded convoy = recording.Dump({"--type", "blocked", "--reason", "gil", "--wakers"});
  EXPECT_GT(convoy.UnderPath({"Object#serve_[j]", "[GVL]", "--", "Object#crunch_[j]", "stuck.rb:<main>_[j]"}),
            0.7 * convoy.Under("Object#serve_[j]"))
      << convoy;
  EXPECT_GT(all.UnderPath({"Object#work_[j]", "[Queue]"}), 150'000) << all;
  // The column of idle time comes before the module.
  const std::string table = recording.Profctl({"top", "--type", "blocked"}).out;
  EXPECT_THAT(table, testing::ContainsRegex("[0-9] m?s +stuck.rb +Object#work\n"));
  EXPECT_THAT(table, testing::ContainsRegex("- +stuck.rb +block in Object#expect\n"));
  const Folded running = recording.Dump();
  EXPECT_GT(running.UnderPath({"Object#tidy_[j]", "[garbage collection]"}), 0.5 * running.Under("Object#tidy_[j]"))
      << running;
  EXPECT_EQ(running.UnderPath({"Object#crunch_[j]", "[garbage collection]"}), 0) << running;
}

}  // namespace profd::test
