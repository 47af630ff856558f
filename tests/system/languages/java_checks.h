#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <sstream>

#include "tests/support/recording.h"
#include "tests/system/languages/paths.h"

// What must hold of every build of HotSpot.
namespace profd::test {

inline Command JavaCommand(const std::string& java, const Command& arguments) {
  return Concat({java, "-cp", Workload("java")}, arguments);
}

// The stacks of a JVM's first moments are cut.
inline Folded OnceTheJvmIsRead(const Folded& profile) {
  const auto early = [](const FoldedStack& stack) { return stack.Mentions("runtime not read yet"); };
  EXPECT_LT(profile.Sum(early), 150'000) << profile;
  return profile.Where(std::not_fn(early));
}

inline void ExpectJavaShopsShares(const Folded& profile, const Truth& truth) {
  ExpectTrueShares(OnceTheJvmIsRead(profile), truth,
                   {{"pure", {"Shop.main_[j]", "Shop.pure_[j]"}},
                    {"native", {"Shop.main_[j]", "Shop.compress_[j]"}},
                    {"callbacks", {"Shop.main_[j]", "Shop.callbacks_[j]"}}});
  EXPECT_GT(profile.UnderPath({"Shop.compress_[j]", "deflate"}), 0.5 * truth.at("native")) << profile;
}

inline void ExpectJavaShopIsRecorded(const std::string& java) {
  const Recording recording(JavaCommand(java, {"Shop"}));
  ExpectJavaShopsShares(recording.Dump(), recording.truth());
  const Folded lines = recording.Dump({"--lines"});
  EXPECT_GT(lines.Sum([](const FoldedStack& stack) { return stack.Mentions("Shop.pure (Shop.java:18)"); }),
            0.5 * recording.truth().at("pure"))
      << lines;
}

inline Command JavaChurn(const std::string& java) {
  return JavaCommand(java, {"-XX:ReservedCodeCacheSize=10m", "-XX:+UseSerialGC", "-Xmx32m", "Churn"});
}

inline void ExpectNoStaleJavaName(const Folded& profile) {
  int64_t in_lanes = 0;
  int64_t named = 0;
  for (const FoldedStack& stack : profile.stacks) {
    std::string lane;
    for (const std::string& frame : stack.frames) {
      if (frame.starts_with("Churn.lane")) lane = frame.substr(0, frame.find('_'));
      if (lane.empty() || !frame.starts_with("Job")) continue;
      EXPECT_EQ(lane, "Churn.lane" + std::to_string(std::stoi(frame.substr(3)) % 2)) << frame;
      if (frame.find(".run") != std::string::npos) named += stack.value;
    }
    if (!lane.empty()) in_lanes += stack.value;
  }
  PrintShare("named under churn", named, in_lanes);
  EXPECT_GT(named, 20'000) << profile;
  EXPECT_GT(named, 0.9 * in_lanes) << profile;
}

inline void ExpectJavaServerIsWholeAndNamed(const std::string& java, const Command& arguments = {"Server", "3"}) {
  const Folded profile = OnceTheJvmIsRead(Recording(JavaCommand(java, arguments)).Dump());
  ExpectWholeAndNamed(profile);
  EXPECT_GT(profile.Sum([](const FoldedStack& stack) { return stack.Mentions("Server.serve_"); }), 100'000) << profile;
}

inline void ExpectNamesAsTheJvmEnds(const std::string& java) {
  const Daemon daemon;
  {
    const Child first = daemon.cgroup().Start(JavaCommand(java, {"Turns"}));
    ASSERT_TRUE(WaitUntil([&] { return daemon.Dump({"--type", "blocked"}).Under("Turns.rest_[j]") > 0; }));
  }
  const Cgroup brief(daemon.cgroup(), "brief");
  ASSERT_TRUE(brief.Run(JavaCommand(java, {"Churn"})).ok());
  const Folded waits = daemon.Dump({"--cgroup", brief.path(), "--type", "blocked", "--thread", "Finalizer"});
  EXPECT_GT(waits.Under("java.lang.ref.Finalizer$FinalizerThread.run_[j]"), 0.9 * waits.Total()) << waits;
}

// A perf map that gives all of a process's generated code one name.
class StalePerfMap {
 public:
  explicit StalePerfMap(pid_t pid) : path_(fmt::format("/tmp/perf-{}.map", pid)) {
    std::istringstream maps(ReadText(fmt::format("/proc/{}/maps", pid)));
    std::string text;
    for (std::string line; std::getline(maps, line);) {
      if (line.find(" rwxp ") == std::string::npos) continue;
      const uint64_t end = std::stoull(line.substr(line.find('-') + 1), nullptr, 16);
      for (uint64_t at = std::stoull(line, nullptr, 16); at < end; at += 4096)
        text += fmt::format("{:x} 1000 long_gone\n", at);
    }
    EXPECT_NE(text, "");
    WriteText(path_, text);
  }
  StalePerfMap(const StalePerfMap&) = delete;
  StalePerfMap& operator=(const StalePerfMap&) = delete;
  ~StalePerfMap() { unlink(path_.c_str()); }

 private:
  std::string path_;
};

inline void ExpectEveryKindOfJavaFrame(const Folded& profile) {
  EXPECT_GT(profile.UnderPath({"Kinds.main_[j]", "Kinds.down_[j]", "Java_Kinds_down", "Kinds.up_[j]", "Kinds.down_[j]",
                               "Java_Kinds_down", "Kinds.up_[j]", "Kinds.spin_[j]"}),
            20'000)
      << profile;
  const auto whole_cycle = [](const FoldedStack& stack) {
    return stack.Has("Kinds.main_[j]") && stack.Count("Kinds.step0_[j]") == 30;
  };
  EXPECT_GT(profile.Sum(whole_cycle), 10'000) << profile;
  const Folded collector = profile.Where([](const FoldedStack& stack) {
    return stack.Mentions("G1FullGC") || stack.Mentions("ParCompact") || stack.Mentions("MarkSweep");
  });
  EXPECT_GT(profile.Under("[garbage collection]"), 10'000) << profile;
  EXPECT_GE(collector.Under("[garbage collection]"), 0.9 * collector.Total()) << collector;
  const Folded compiler =
      profile.Where([](const FoldedStack& stack) { return stack.Mentions("Compiler::compile_method"); });
  EXPECT_GT(compiler.Total(), 0) << profile;
  EXPECT_EQ(compiler.Under("[compilation]"), compiler.Total()) << compiler;
}

inline void ExpectEveryKindOfJavaWait(const Daemon& daemon) {
  const Folded waits = daemon.Dump({"--type", "blocked"});
  EXPECT_EQ(waits.Sum([](const FoldedStack& stack) { return stack.Mentions("long_gone"); }), 0) << waits;
  const Folded paused = daemon.Dump({"--type", "blocked", "--reason", "gc"});
  EXPECT_GT(paused.Under("Kinds.litter_[j]"), 10'000) << paused;
  EXPECT_GT(paused.Under("Kinds.bystander_[j]"), 10'000) << paused;
  // The collector's threads wait for work nearly all of the time, and that is no pause.
  EXPECT_LT(waits.Under("[garbage collection]"), 3 * paused.Under("Kinds.litter_[j]")) << waits;
  const Folded locked = daemon.Dump({"--type", "blocked", "--reason", "lock", "--wakers"});
  EXPECT_GT(locked.UnderPath({"Kinds.contend_[j]", "--", "Kinds.hold_[j]"}), 10'000) << locked;
  EXPECT_GT(locked.UnderPath({"Kinds.queueUp_[j]", "--", "Kinds.own_[j]"}), 10'000) << locked;
}

// Gives the profile of its CPU time.
inline Folded ExpectEveryKindOfJavaFrameAndWait(const std::string& java) {
  Daemon daemon({.yaml = std::string(kFastSampling), .start = false});
  const Child kinds =
      daemon.cgroup().Start(JavaCommand(java, {"Kinds", Workload("java") + "/libupcall.so"}), {.interactive = true});
  EXPECT_TRUE(kinds.WaitForOutput("ready"));
  const StalePerfMap map(kinds.pid());
  daemon.Start();
  daemon.Dump();  // by now, the JVM has been read
  kinds.Send("\n");
  EXPECT_TRUE(kinds.WaitForOutput("done"));
  Folded profile = daemon.Dump();
  EXPECT_EQ(profile.Sum([](const FoldedStack& stack) { return stack.Mentions("long_gone"); }), 0) << profile;
  ExpectEveryKindOfJavaFrame(profile);
  ExpectEveryKindOfJavaWait(daemon);
  EXPECT_THAT(daemon.Profctl({"threads"}).out, testing::HasSubstr("a-bystander-with-a-long-name-合計"));
  return profile;
}

}  // namespace profd::test
