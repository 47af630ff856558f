// What a recording through probes must hold, on any kernel.
#pragma once

#include <gmock/gmock.h>

#include <functional>

#include "tests/support/files.h"
#include "tests/support/folded.h"
#include "tests/support/process.h"
#include "tests/support/truth.h"

namespace profd::test {

// A command that waits for a line of input gets it once profctl, given its pid, is probing. Gives both outputs.
inline Outcome AttachTo(const Command& waiting, const Command& profctl_arguments,
                        const std::function<void(pid_t)>& prepare = {}) {
  Child workload(waiting, {.interactive = true});
  EXPECT_TRUE(workload.WaitForOutput("ready"));
  if (prepare) prepare(workload.pid());
  Child profctl(Concat(Concat({ProfctlPath()}, profctl_arguments), {"-p", std::to_string(workload.pid())}));
  EXPECT_TRUE(profctl.WaitForOutput("Probing")) << profctl.Err();
  workload.Send("\n");
  EXPECT_TRUE(workload.WaitForOutput("done"));
  Outcome outcome = profctl.Stop();
  outcome.out = workload.Out();
  return outcome;
}

inline Folded FoldedOf(const std::string& file, const Command& options = {}) {
  return ParseFolded(OutputOf(Concat({ProfctlPath(), "dump", "--input", file}, options)));
}

// Of the workload `leaky`. Each block is counted, so the figures are exact.
inline void ExpectTheLeaksAlone(const Outcome& recorded, const std::string& file) {
  ASSERT_TRUE(recorded.ok()) << recorded;
  const Folded live = FoldedOf(file);
  const Truth truth = ParseTruth(recorded.out);
  ASSERT_EQ(truth.size(), 6) << recorded;
  int64_t leaked = 0;
  for (const auto& [function, bytes] : truth) {
    EXPECT_EQ(live.UnderPath({"main", function}), bytes) << function << live;
    leaked += bytes;
  }
  EXPECT_EQ(live.Under("temporary_buffer") + live.Under("frees_everything"), 0) << live;
  // The libraries keep a thread's tables, and room for exceptions.
  EXPECT_LT(live.Under("frees_on_another_thread"), 4000) << live;
  EXPECT_LT(live.Total() - leaked, 100'000) << live;
  EXPECT_THAT(recorded.err, testing::HasSubstr("live allocations, not resident pages"));
  EXPECT_THAT(recorded.err, testing::Not(testing::HasSubstr("left out")));
}

// Of the workload `requests`. Emulation makes probes slow, which its clock counts, and samples few.
inline void ExpectTheSlowCallsAlone(const Outcome& recorded, const std::string& file, bool emulated = false) {
  ASSERT_TRUE(recorded.ok()) << recorded;
  const Truth truth = ParseTruth(recorded.out);
  const Folded wall = FoldedOf(file, {"--type", "wall"});
  const auto near = [&](const char* name, double share) {
    return testing::DoubleNear(static_cast<double>(truth.at(name)), share * static_cast<double>(truth.at(name)));
  };
  EXPECT_THAT(recorded.err, testing::HasSubstr(": " + std::to_string(truth.at("slow_calls")) + " of "));
  EXPECT_THAT(recorded.err, testing::HasSubstr("there were 1.")) << "the call that throws";
  EXPECT_THAT(static_cast<double>(wall.Total()), near("slow_total", emulated ? 0.1 : 0.02)) << wall;
  EXPECT_THAT(static_cast<double>(wall.Under("ask_backend")), near("ask_backend", emulated ? 0.25 : 0.1)) << wall;
  EXPECT_EQ(wall.Under("between_requests"), 0) << wall;
  EXPECT_GT(wall.Under("rehash_table"), truth.at("rehash_table") / 2) << wall;
  if (emulated) return;
  const Folded cpu = FoldedOf(file);
  EXPECT_THAT(static_cast<double>(cpu.Under("rehash_table")), near("rehash_table", 0.1)) << cpu;
  EXPECT_LT(cpu.Under("parse_request"), cpu.Total() / 20) << cpu;
}

}  // namespace profd::test
