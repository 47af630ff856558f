// Idle waits, and long ones that span windows.

#include <gtest/gtest.h>

#include "profd/profile/long_waits.h"
#include "tests/support/wait.h"
#include "tests/unit/service/history_fixture.h"

namespace profd::test {
namespace {

SampleKey Accepting(Dictionary& names, int32_t tid, Idle idle) {
  const FrameId frame = names.Intern(Frame{.function = names.Intern("ep_poll"), .kind = FrameKind::kKernel});
  return {.task = names.Intern(Task{.pid = tid == 0 ? 0 : 1, .tid = tid, .process = names.Intern("server")}),
          .stack = names.InternStack({&frame, 1}),
          .type = SampleType::kBlocked,
          .reason = WaitReason::kPoll,
          .idle = idle};
}

TEST_F(HistoryTest, IdleTimeByProcessIsThatByFunctionWithUnsampledAndUnjudgedWaits) {
  const auto idle = [&](GroupKey key) {
    return Must(history_->QueryTop({kAllTime, {.type = TypeChoice::kBlocked}}, {key})).idle;
  };
  StoreWindow([](Profile& window) {
    window.Add(Accepting(window.names, 1, Idle::kYes), {1, 1000, 1000});
    const FrameId marker = window.names.InternMarker(kNotSampledFrame);
    SampleKey unsampled = Accepting(window.names, 2, Idle::kUnjudged);
    unsampled.stack = window.names.InternStack({&marker, 1});
    unsampled.reason = WaitReason::kUnknown;
    window.Add(unsampled, {0, 3000});
  });
  EXPECT_EQ(std::pair(idle(By("process")), idle(GroupKey::kFunction)), std::pair(4000L, 4000L));
  StoreWindow([](Profile& window) { window.Add(Accepting(window.names, 1, Idle::kUnjudged), {1, 500}); });
  StoreWindow([](Profile& window) { window.Add(Accepting(window.names, 1, Idle::kYes), {1, 20}); });
  EXPECT_EQ(std::pair(idle(By("process")), idle(GroupKey::kFunction)), std::pair(4520L, 4520L));
}

TEST_F(HistoryTest, AWaitThatBeganInRolledUpHistoryBelongsToItsWaker) {
  for (const int32_t tid : {0, 1, 1}) {
    StoreWindow([&](Profile& window) {
      SampleKey key = Accepting(window.names, tid, Idle::kNo);
      key.basis = Basis::kExact;
      Amount amount{.value = Duration(10s).count()};
      if (now_ == start_ + 30s) {
        key.waker = window.names.Intern(Task{.process = window.names.Intern("client")});
        ClaimEarlierWait(20s, window.info.range.start, key, amount);
      }
      window.Add(key, amount);
    });
  }
  const TopRow row = Must(history_->QueryTop({kAllTime, kEverything}, {By("waker")})).rows.at(0);
  EXPECT_EQ(std::pair(row.name, Duration(row.total)), std::pair(std::string("client"), Duration(30s)));
  EXPECT_EQ(Ask().samples().size(), 1);
}

TEST(LongWaits, AClaimInMicrosecondsTakesOnlyWhatLiesInTheRange) {
  Profile profile;
  profile.info.range = {kMidnight, kMidnight + 20s};
  SampleKey key = Accepting(profile.names, 1, Idle::kNo);
  Amount amount{.value = Duration(1s).count()};
  profile.Add(key, {.value = Duration(19s).count()});  // with the wait that came next
  key.waker = key.task;
  ClaimEarlierWait(60s, kMidnight + 10s, key, amount);
  profile.Add(key, amount);
  profile.ConvertToMicroseconds();
  SettleLongWaits(profile);
  EXPECT_EQ(profile.samples().back().amount.value, 11'000'000);
}

// A wait lasts for 25 minutes and 4 s, and the next one at the same place never ends.
TEST_F(HistoryTest, ALongWaitBelongsToItsWakerAtEveryResolution) {
  for (const Duration age : {60h, 12h, 0h}) {
    const WallTime began = start_ - age;
    for (WallTime start = began; start < began + 30min; start += 10s) {
      const auto window = std::make_shared<Profile>();
      window->info = {.range = {start, start + 10s}, .observed = 10s, .resolution = 10s};
      SampleKey key{.task = window->names.Intern(Task{.tid = 1}), .type = SampleType::kBlocked, .basis = Basis::kExact};
      const bool ends = start == began + 25min;
      window->Add(key, {.value = Duration(ends ? 6s : 10s).count()});
      Amount last{.value = Duration(4s).count()};
      key.waker = window->names.Intern(Task{.thread = window->names.Intern("waker")});
      ClaimEarlierWait(25min, start, key, last);
      if (ends) window->Add(key, last);
      history_->Add(window, true);
    }
  }
  Reopen();
  for (const auto& [age, resolution] : std::map<Duration, Duration>{{60h, 10min}, {12h, 1min}, {0h, 10s}}) {
    const WallTime began = start_ - age;
    ASSERT_TRUE(WaitUntil([&, wanted = resolution] { return Ask({began, began + 30min}).info.resolution == wanted; }));
    for (const Duration from : {0min, 10min, 20min}) {
      const Profile answer = Ask({began + from, began + 30min});
      std::map<bool, Duration> by_waker;
      for (const auto& [key, amount] : answer.samples()) by_waker[key.waker != TaskId::kNone] += Duration(amount.value);
      EXPECT_EQ(by_waker, (std::map<bool, Duration>{{true, 25min + 4s - from}, {false, 5min - 4s}}));
    }
  }
}

}  // namespace
}  // namespace profd::test
