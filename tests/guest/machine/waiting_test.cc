#include <gtest/gtest.h>

#include <chrono>

#include "tests/support/daemon.h"
#include "tests/support/guest.h"

namespace profd::test {
namespace {

using Waiting = GuestTest;

TEST_F(Waiting, EachWaitHasItsTrueTimeItsCallerAndItsWaker) {
  const Daemon daemon;
  const Truth truth = ParseTruth(daemon.cgroup().Run({Workload("waits"), "6"}).out);

  const Folded waits = daemon.Dump({"--type", "offcpu", "--comm", "waits"});
  for (const char* wait : {"wait_on_timer", "wait_on_socket", "wait_rare", "wait_forever"}) {
    const auto true_time = static_cast<double>(truth.at(wait));
    EXPECT_NEAR(waits.Under(wait), true_time, 0.1 * true_time) << wait << " in " << waits;
  }
  EXPECT_GT(waits.UnderPath({"chatty", "wait_tiny", "do_nanosleep_[k]"}), 0) << waits;

  const Folded on_socket = daemon.Dump({"--type", "blocked", "--wakers"}).Where([](const FoldedStack& stack) {
    return stack.Has("wait_on_socket");
  });
  const auto woken_by_feeder = [](const FoldedStack& stack) { return stack.HasInOrder({"--", "feed_socket", "main"}); };
  EXPECT_GE(on_socket.Share(woken_by_feeder), 0.9) << on_socket;
}

TEST_F(Waiting, AThreadThatWasStuckBeforeTheStartHasItsStackAndAllTheTime) {
  Daemon daemon({.start = false});
  const Child waits = daemon.cgroup().Start({Workload("waits"), "600"});
  // The threads start in turn, and `stuck` is the first.
  const std::string thread_names = "cat /proc/" + std::to_string(waits.pid()) + "/task/*/comm";
  ASSERT_TRUE(WaitUntil([&] { return OutputOf({"sh", "-c", thread_names}).find("chatty") != std::string::npos; }));

  using Clock = std::chrono::steady_clock;
  const auto microseconds_since = [](Clock::time_point then) {
    return std::chrono::duration<double, std::micro>(Clock::now() - then).count();
  };
  const auto launched = Clock::now();
  daemon.Start();
  const auto ready = Clock::now();
  ASSERT_TRUE(WaitUntil([&] { return microseconds_since(ready) > 2e6; }));
  const double at_least = microseconds_since(ready);
  const Folded stuck = daemon.Dump({"--type", "blocked", "--thread", "stuck"});

  EXPECT_GE(stuck.UnderPath({"start_thread", "wait_forever", "futex_wait_[k]"}), at_least) << stuck;
  EXPECT_LE(stuck.Total(), microseconds_since(launched)) << stuck;
}

}  // namespace
}  // namespace profd::test
