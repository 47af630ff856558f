#include "daemon/history/history.h"

#include <gmock/gmock.h>

#include "tests/support/wait.h"
#include "tests/unit/service/history_fixture.h"

namespace profd::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST_F(HistoryTest, AStopLosesNothingNotEvenTheWindowInProgress) {
  Collect(12);
  Collect(3, 1s, false);
  ExpectAllThatWasCollected();
  Reopen();
  ExpectAllThatWasCollected();
}

TEST_F(HistoryTest, MemoryIsThatOfTheLastWindowOfARange) {
  const auto hold = [](int64_t bytes) {
    return [bytes](Profile& window) {
      const Task task{.pid = 7, .process = window.names.Intern(bytes == 300 ? "late" : "early")};
      window.Add({.task = window.names.Intern(task), .type = SampleType::kMemory}, {.value = bytes});
    };
  };
  for (const int64_t bytes : {100, 200, 300}) StoreWindow(hold(bytes));
  StoreWindow([](Profile&) {});
  for (const EventKinds events : {EventKinds{}, kLives}) {
    const auto held = [&](Duration until, std::string name) {
      const history::Question question{{start_, start_ + until},
                                       {.type = TypeChoice::kMemory, .labels = {{"comm", {name}}}, .events = events}};
      const int64_t bytes = Must(history_->QueryTop(question, {})).total;
      EXPECT_EQ(TotalValue(Must(history_->Query(question))), bytes);
      return bytes;
    };
    EXPECT_EQ(held(20s, "early"), 200);
    EXPECT_EQ(held(30s, "early"), 0);
    EXPECT_EQ(held(25s, "late"), 300);
    EXPECT_EQ(held(40s, "late"), 0);
  }
}

TEST_F(HistoryTest, WindowsCountOnceWhileTheyMoveToTheDisk) {
  for (int windows = 1; windows <= 30; ++windows) {
    Collect(1);
    ASSERT_EQ(Ask().info.observed, windows * 10s);
  }
  ExpectAllThatWasCollected();
}

TEST_F(HistoryTest, AnAnswerSaysWhatItCoveredAndWhereNothingWasCollected) {
  Collect(3);
  Reopen();
  now_ += 5min;
  Collect(3);
  const ProfileInfo info = Ask({start_ + 15s, now_ + 1min}).info;
  EXPECT_EQ(info.range, (TimeRange{start_ + 10s, now_}));
  EXPECT_EQ(info.observed, 50s);
  EXPECT_EQ(info.resolution, 10s);
  EXPECT_THAT(info.gaps, ElementsAre(TimeRange{start_ + 30s, start_ + 330s}, TimeRange{now_, now_ + 1min}));
}

TEST_F(HistoryTest, TheLastSecondsHaveAnExactAnswer) {
  Collect(7, 1s, false);
  EXPECT_EQ(Ask({now_ - 3s, now_}).info.observed, 3s);
}

TEST_F(HistoryTest, APidIsRefusedWhereRollUpsHaveDroppedIt) {
  now_ -= 12h;
  Collect(6);
  now_ = start_;
  Collect(6);
  Reopen();
  const Selection by_pid{.labels = {{"pid", {"100"}}}};
  ASSERT_TRUE(WaitUntil([&] { return !history_->Query({kAllTime, by_pid}); }));
  EXPECT_THAT(history_->Query({kAllTime, by_pid}).error().message, HasSubstr("select by name with --comm"));
  EXPECT_EQ(Must(history_->Query({{start_, now_}, by_pid})).info.observed, 60s);
  EXPECT_EQ(Ask().info.observed, 120s);
}

TEST_F(HistoryTest, StepsOfTheClockOverwriteNothing) {
  for (const Duration step : {-40s, -3600s, 5400s}) {
    Collect(4);
    Collect(2, 1s, false);
    now_ += step;
  }
  Collect(4);
  ExpectAllThatWasCollected();
  Reopen();
  ExpectAllThatWasCollected();
}

TEST_F(HistoryTest, ARangeThatHappenedTwiceHoldsBothPassesHoweverRecentItIs) {
  Collect(4);
  Reopen();
  now_ -= 40s;
  Collect(4);
  EXPECT_EQ(Ask({now_ - 20s, now_}).info.observed, 40s);
}

TEST_F(HistoryTest, AStartUnderAClockThatIsYearsAheadExpiresNothing) {
  history_.reset();
  const Profile old = maker_.Make(start_ - std::chrono::years(5));
  Must(Must(store::Store::Open(options_.directory, {}))->Append(1, old));
  Reopen();
  Reopen();  // the first has had its chance to age the store by now
  EXPECT_EQ(Ledger().Add(Ask()).totals, Ledger().Add(old).totals);
}

TEST_F(HistoryTest, AWindowThatWasAskedForIsStoredAsOneAndItsSlicesServeShorterRanges) {
  const WallTime start = now_;
  const auto make = [&](Duration from, Duration length) {
    return std::make_shared<Profile>(maker_.Make(start + from, length));
  };
  const auto last = make(7s, 3s);
  const auto whole = make(0s, 10s);
  history_->Add(make(0s, 4s), false);
  history_->Add(make(4s, 3s), false, make(0s, 7s));
  history_->Add(last, true, whole);
  truth_.Add(*whole);
  ExpectAllThatWasCollected();
  EXPECT_EQ(Ledger().Add(Ask({start + 8s, start + 10s})).totals, Ledger().Add(*last).totals);
  Reopen();
  ExpectAllThatWasCollected();
}

TEST_F(HistoryTest, ARangeOnRoundTimesLeavesOutTheWindowThatVersion1EndedLate) {
  const WallTime start = now_;
  now_ += 1ms;
  Collect(4);
  const TimeRange middle{start + 10s, start + 30s};
  EXPECT_EQ(Ask(middle).info.range, (TimeRange{middle.start + 1ms, middle.end + 1ms}));
  Reopen();
  EXPECT_EQ(Ask(middle).info.range, (TimeRange{middle.start + 1ms, middle.end + 1ms}));
}

}  // namespace
}  // namespace profd::test
