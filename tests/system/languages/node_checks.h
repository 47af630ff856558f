#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/support/recording.h"
#include "tests/system/languages/paths.h"

// What must hold of every build of node.
namespace profd::test::node {

inline std::string Script(const std::string& name) { return SourcePath("tests/workloads/node/" + name); }

// A function is the same to its user whether or not it was inlined.
inline Folded WithoutSuffixes(Folded profile) {
  for (FoldedStack& stack : profile.stacks) {
    for (std::string& frame : stack.frames) {
      if (frame.ends_with("_[j]") || frame.ends_with("_[i]")) frame.resize(frame.size() - 4);
    }
  }
  return profile;
}

inline void ExpectShopsShares(const Folded& folded, const std::string& output) {
  const Folded profile = WithoutSuffixes(folded);
  const Truth truth = ParseTruth(output.substr(output.find("pure")));
  ExpectTrueShares(profile, truth,
                   {{"pure", {"shop.js:main", "shop.js:pure"}},
                    {"native", {"shop.js:main", "shop.js:native"}},
                    {"callbacks", {"shop.js:main", "shop.js:callbacks"}}});
  EXPECT_GT(profile.UnderPath({"shop.js:native", "node:internal/crypto/hash:update"}), 0.8 * truth.at("native"))
      << profile;
  EXPECT_GT(profile.UnderPath({"shop.js:pure", "shop.js:total"}), 0.7 * truth.at("pure")) << profile;
  EXPECT_GT(profile.UnderPath({"shop.js:callbacks", "shop.js:(anonymous)", "shop.js:weight"}),
            0.7 * truth.at("callbacks"))
      << profile;
  const Folded working = profile.Where([](const FoldedStack& stack) { return stack.Has("shop.js:turn"); });
  EXPECT_LT(working.Share([](const FoldedStack& stack) { return stack.Mentions("[unnamed"); }), 0.01) << working;
}

// A new daemon needs a moment to read node's symbols, which the first node gives it. The second runs long
// enough for most of its time to be past Maglev, whose code tells nothing of inlined functions.
inline void ExpectShopIsRecorded(const std::string& node) {
  const Recording recording({"sh", "-c",
                             R"("$0" -e 'setTimeout(() => {}, 400)' && "$0" "$1" 2.4 < /dev/null | tail -n +2)", node,
                             Script("shop.js")});
  ExpectShopsShares(recording.Dump(), recording.outcome().out);
  const Folded lines = WithoutSuffixes(recording.Dump({"--lines"}));
  EXPECT_GT(lines.UnderPath({"shop.js:pure (shop.js:23)", "shop.js:total (shop.js:12)"}),
            0.5 * recording.truth().at("pure"))
      << lines;
}

// churn.js's functions N run under lane N % 5, and their file has their number.
inline void ExpectNoStaleName(const Daemon& daemon, const std::string& node) {
  const Cgroup cgroup(daemon.cgroup(), "churn");
  ASSERT_TRUE(cgroup.Run({node, "--expose-gc", Script("churn.js"), "40"}).ok());
  const Folded profile = WithoutSuffixes(daemon.Dump({"--cgroup", cgroup.path()}));
  int64_t in_lanes = 0;
  int64_t named = 0;
  const auto is_made = [](const std::string& frame) { return frame.starts_with("made_"); };
  for (const FoldedStack& stack : profile.stacks) {
    const auto lane =
        std::ranges::find_if(stack.frames, [](const auto& frame) { return frame.starts_with("churn.js:lane_"); });
    if (lane == stack.frames.end()) continue;
    in_lanes += stack.value;
    const auto job = std::find_if(lane, stack.frames.end(), is_made);
    if (job == stack.frames.end()) continue;
    named += stack.value;
    const std::string number = job->substr(std::string_view("made_").size(), 4);
    EXPECT_EQ(*lane, "churn.js:lane_" + std::to_string(std::stoi(number) % 5)) << *job;
    for (auto frame = job; frame != stack.frames.end(); ++frame) {
      if (!is_made(*frame)) continue;
      EXPECT_THAT(*frame, testing::MatchesRegex(fmt::format("made_{0}.js:(job|part|step)_{0}", number)));
    }
  }
  PrintShare("named under churn", named, in_lanes);
  EXPECT_GT(named, 0.98 * in_lanes) << profile;
  EXPECT_GT(named, 100'000) << profile;
}

inline void ExpectEveryTierAndName(const Folded& profile, const Folded& lines) {
  EXPECT_TRUE(AlwaysThrough(lines, {"kinds.js:optimised (kinds.js:26)_[j]", "kinds.js:middle (kinds.js:23)_[i]",
                                    "kinds.js:inner (kinds.js:20)_[i]"}));
  for (const char* frame : {"kinds.js:baseline (kinds.js:30)_[j]", "kinds.js:interpreted (kinds.js:35)_[j]",
                            "long.js:crowded (long.js:500001)_[j]"}) {
    EXPECT_GT(lines.Under(frame), 10'000) << frame << "\n" << lines;
  }
  for (const char* caller : {"kinds.js:Till.open_[j]", "kinds.js:合計_[j]", "kinds.js:descend_[j]"}) {
    EXPECT_GT(profile.UnderPath({caller, "kinds.js:spin_[j]"}), 10'000) << caller << "\n" << profile;
  }
  EXPECT_GT(profile.UnderPath({"[more script frames]", "kinds.js:descend_[j]"}), 10'000) << profile;
  EXPECT_GT(profile.UnderPath({"kinds.js:litter_[j]", "[garbage collection]"}), 0) << profile;
  EXPECT_GT(profile.UnderPath({"kinds.js:compile_[j]", "[compilation]"}), 10'000) << profile;
}

// For a daemon with kYaml.
inline constexpr std::string_view kYaml = "sampling:\n  frequency: 997\nsymbols:\n  lines: true\n";
inline void ExpectEveryKindOfFrameAndWait(const Daemon& daemon, const std::string& node) {
  const Cgroup cgroup(daemon.cgroup(), "kinds");
  const Child kinds = cgroup.Start({node, "--allow-natives-syntax", Script("kinds.js")}, {.interactive = true});
  const Command own = {"--cgroup", cgroup.path()};
  ASSERT_TRUE(kinds.WaitForOutput("ready"));
  daemon.Dump(own);  // by now, the executable is known
  kinds.Send("\n");
  ASSERT_TRUE(kinds.WaitForOutput("done"));
  ExpectEveryTierAndName(daemon.Dump(own), daemon.Dump(Concat(own, {"--lines"})));

  const Command waits = Concat(own, {"--type", "blocked"});
  EXPECT_GT(daemon.Dump(Concat(waits, {"--reason", "child"})).Under("kinds.js:child_[j]"), 50'000);
  EXPECT_GT(daemon.Dump(Concat(waits, {"--reason", "condition"})).Under("kinds.js:stuck_[j]"), 50'000);
  const Folded for_work = daemon.Dump(waits).Where([](const FoldedStack& stack) {
    return !stack.Mentions("kinds.js") &&
           (stack.Mentions("epoll") || stack.Has("uv_cond_wait") || stack.Has("uv_sem_wait"));
  });
  // The event loop and both pools are idle. They go on waiting, so a later answer has no less.
  const auto top = nlohmann::json::parse(daemon.Profctl(Concat({"top", "--json"}, waits)).out);
  EXPECT_GT(for_work.Total(), 500'000);
  EXPECT_GT(top.value("idle_us", 0.0), 0.98 * for_work.Total()) << top;
}

// For a daemon that has seen this node.
inline void ExpectWorkersAndPauses(const Daemon& daemon, const std::string& node) {
  const Cgroup cgroup(daemon.cgroup(), "workers");
  ASSERT_TRUE(cgroup.Run({node, "--expose-gc", Script("workers.js")}).ok());
  const Folded profile = WithoutSuffixes(daemon.Dump({"--cgroup", cgroup.path()}));
  const Command waits = {"--cgroup", cgroup.path(), "--type", "blocked", "--reason"};
  const Folded waiting = WithoutSuffixes(daemon.Dump(Concat(waits, {"condition"})));
  for (const char* job : {"workers.js:resize", "workers.js:encode"}) {
    EXPECT_GT(profile.UnderPath({"node::worker::Worker::Run", job, "workers.js:spin"}), 20'000) << profile;
    EXPECT_GT(waiting.UnderPath({job, "workers.js:spin"}), 90'000) << waiting;
  }
  EXPECT_EQ(waiting.Under("[garbage collection]"), 0) << waiting;
  // The collector waits only if a helper thread has the last piece of work.
  EXPECT_TRUE(WaitUntil([&] {
    if (daemon.Dump(Concat(waits, {"gc"})).UnderPath({"workers.js:litter_[j]", "[garbage collection]"}) > 0)
      return true;
    EXPECT_TRUE(cgroup.Run({node, "--expose-gc", Script("workers.js")}).ok());
    return false;
  }));
}

// As above, a first node gives the recording time to read its symbols. Only the second counts.
inline Folded RecordWarm(const std::string& node, const Command& arguments) {
  const Command first = {"sh", "-c", R"(echo $$ && "$0" -e 'setTimeout(() => {}, 400)' && exec "$0" "$@")", node};
  const Recording recording(Concat(first, arguments));
  return recording.Dump({"--pid", std::to_string(std::stoi(recording.outcome().out))});
}

inline void ExpectRealProgramsAreWholeAndNamed(const std::string& node) {
  const Folded server = RecordWarm(node, {Script("server.js"), "1.5"});
  ExpectWholeAndNamed(server);
  EXPECT_GT(WithoutSuffixes(server).Under("server.js:serve"), 50'000) << server;
  const TempDir work;
  WriteText(work.Path("shop.ts"), "export const total = [1, 2].map(price => price * 2);\n");
  const Folded tsc = RecordWarm(node, {"/usr/bin/tsc", "--noEmit", "--target", "es2020", work.Path("shop.ts")});
  ExpectWholeAndNamed(tsc);
  EXPECT_GT(WithoutSuffixes(tsc).Under("tsc.js:checkSourceFile"), 50'000) << tsc;
}

}  // namespace profd::test::node
