#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <memory>

#include "tests/support/daemon.h"
#include "tests/support/machine.h"
#include "tests/support/requirements.h"

namespace profd::test {

using Chain = std::vector<std::string_view>;

inline constexpr std::string_view kFastSampling = "sampling:\n  frequency: 997\n";

// Judged by the name of the outermost function, and not by the daemon's own verdict.
inline bool ReachesEntry(const FoldedStack& stack) {
  if (stack.frames.size() < 2 || stack.Truncated()) return false;
  if (stack.frames.size() > 2 && stack.frames[2] == "__libc_start_main") return true;  // under a stripped _start
  const std::string& outermost = stack.frames[1];
  if (kMuslJumpsFromEntry && outermost.starts_with("libc.so+") && stack.frames.size() > 2 && stack.frames[2] == "main")
    return true;
  if (outermost.starts_with("[softirq: ")) return true;  // it interrupted the thread, and has a stack of its own
  return outermost.ends_with("_start") || outermost.ends_with("clone3") || outermost.ends_with("clone") ||
         outermost == "runtime.goexit";
}

// With nothing else between them.
inline bool HasChain(const FoldedStack& stack, const Chain& chain) {
  return !std::ranges::search(stack.frames, chain).empty();
}

// Every stack that has the chain's last function is complete and has the whole chain, and there are plenty.
inline testing::AssertionResult AlwaysThrough(const Folded& profile, const Chain& chain,
                                              const Chain& further_out = {}) {
  constexpr int64_t kPlentyMicroseconds = 10'000;
  const Folded inside = profile.Where([&](const FoldedStack& stack) { return stack.Has(chain.back()); });
  if (inside.Total() < kPlentyMicroseconds) return testing::AssertionFailure() << "too little time in it:\n" << profile;
  const Folded wrong = inside.Where([&](const FoldedStack& stack) {
    return !ReachesEntry(stack) || !HasChain(stack, chain) || !stack.HasInOrder(further_out);
  });
  return wrong.stacks.empty() ? testing::AssertionSuccess() : testing::AssertionFailure() << "wrong stacks:\n" << wrong;
}

inline testing::AssertionResult MostlyComplete(const Folded& profile, double share) {
  const Folded cut = profile.Where(&FoldedStack::Truncated);
  if (profile.Total() > 0 && cut.Total() <= (1 - share) * profile.Total()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << cut.Total() << " of " << profile.Total() << " are cut:\n" << cut;
}

// One daemon serves a whole suite, and each test has a cgroup of its own under it.
class Profiled : public testing::Test {
 protected:
  void SetUp() override {
    PROFD_REQUIRE_BPF();
    if (!daemon) daemon = std::make_unique<Daemon>(DaemonOptions{.yaml = Yaml()});
    cgroup.emplace(daemon->cgroup(), testing::UnitTest::GetInstance()->current_test_info()->name());
  }
  virtual std::string Yaml() const { return std::string(kFastSampling); }
  static void TearDownTestSuite() { daemon.reset(); }

  Folded Dump(const Command& options = {}) const { return daemon->Dump(Concat({"--cgroup", cgroup->path()}, options)); }
  Folded Profile(const Command& command, const Command& options = {}) {
    outcome = cgroup->Run(command);
    EXPECT_TRUE(outcome.ok()) << outcome;
    return Dump(options);
  }
  Folded Shape(const std::string& shape, const std::string& program = "shapes") {
    return Profile({Workload(program), shape});
  }

  static inline std::unique_ptr<Daemon> daemon;
  std::optional<Cgroup> cgroup;
  Outcome outcome;
};

}  // namespace profd::test
