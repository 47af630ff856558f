#include <gtest/gtest.h>

#include "daemon/history/history.h"
#include "tests/support/files.h"
#include "tests/unit/service/windows.h"

namespace profd::test {
namespace {

constexpr TimeRange kAllTime{WallTime(), WallTime::max()};

class Timelines : public testing::Test {
 protected:
  void SetUp() override { Reopen(); }

  // Leaves all that was collected on the disk alone.
  void Reopen() {
    history_.reset();
    history_ = Must(history::History::Open({.directory = dir_.Path("state")}));
  }

  void Collect(int slices, Duration length = 10s, bool ends_window = true) {
    for (; slices > 0; --slices, now_ += length)
      history_->Add(std::make_shared<Profile>(maker_.Make(now_, length)), ends_window);
  }

  TempDir dir_;
  std::unique_ptr<history::History> history_;
  WindowMaker maker_ = WindowMaker(7).WithoutUnseenTime();
  WallTime now_ = std::chrono::floor<std::chrono::hours>(WallNow()) - 2h;
};

TEST_F(Timelines, EachPointOfATimelineHoldsWhatAQueryOfItsRangeDoes) {
  Collect(150);
  Reopen();
  Collect(3);
  Collect(4, 2s, false);
  const Timeline plain = Must(history_->PlainTimeline(kAllTime, 40));
  const Timeline whole = Must(history_->QueryTimeline({kAllTime, {}}, {.points = 40}));
  ASSERT_EQ(whole.points.size(), plain.points.size());
  ASSERT_GT(plain.points.size(), 20);
  for (const Selection& selection : {Selection{.type = TypeChoice::kBlocked, .labels = {{"comm", {"db"}}}},
                                     Selection{.type = TypeChoice::kWall, .focus = "f1"}}) {
    const Timeline timeline =
        Must(history_->QueryTimeline({kAllTime, selection}, {.points = 40, .by = {{By("process")}}}));
    ASSERT_EQ(timeline.points.size(), plain.points.size());
    for (size_t place = 0; place < plain.points.size(); ++place) {
      const TimelinePoint& point = timeline.points[place];
      EXPECT_EQ(point.range, plain.points[place].range);
      EXPECT_EQ(point.observed, plain.points[place].observed);
      EXPECT_EQ(point.usage.value, TotalValue(Must(history_->Query({point.range, selection}))));
      double in_series = 0;
      for (const Series& series : timeline.series)
        in_series += series.points.contains(place) ? series.points.at(place).value : 0;
      EXPECT_EQ(in_series, point.usage.value);
      if (plain.points[place].usage.cpu == 0) continue;
      EXPECT_EQ(whole.points[place].usage.cpu, plain.points[place].usage.cpu);
      EXPECT_EQ(whole.points[place].usage.runnable, plain.points[place].usage.runnable);
    }
  }
}

TEST_F(Timelines, QueriesDoNotPushTheLastMinuteOutOfMemory) {
  const auto slice = [&](Duration offset, Duration length) {
    return std::make_shared<Profile>(WindowMaker(7).Make(now_ + offset, length));
  };
  history::RecentWindows recent(1);
  recent.SetLimits(20 * slice(0s, 10s)->MemoryBytes(), SIZE_MAX);
  for (store::WindowId id = 1; id <= 6; ++id, now_ += 10s) {
    for (int second = 0; second < 10; ++second)
      recent.Add(slice(second * 1s, 1s), second == 9, second == 0 ? nullptr : slice(0s, (second + 1) * 1s));
    recent.MarkStored(id);
  }
  EXPECT_EQ(recent.Slices().slices.size(), 6);
  EXPECT_EQ(recent.Slices({now_ - 3s, now_}).slices.back()->info.observed, 1s) << "the latest is still exact";
}

TEST_F(Timelines, ATimelineHasTheMemoryAtTheEndOfEachPoint) {
  for (const auto& [process, bytes] : {std::pair("gone", 100), {"db", 200}, {"db", 300}}) {
    const auto window = std::make_shared<Profile>();
    window->info = {.range = {now_, now_ + 10s}, .observed = 10s};
    now_ += 10s;
    const TaskId task = window->names.Intern(Task{.process = window->names.Intern(process)});
    window->Add({.task = task, .type = SampleType::kMemory}, {.value = bytes});
    history_->Add(window, true);
    Reopen();
  }
  for (const size_t points : {1, 3}) {
    const Timeline timeline =
        Must(history_->QueryTimeline({kAllTime, {.type = TypeChoice::kMemory}}, {points, Breakdown{}}));
    EXPECT_EQ(timeline.points.front().usage.value, points == 1 ? 300 : 100);
    EXPECT_EQ(timeline.series.at(0).total.memory, 300);
    EXPECT_EQ(timeline.series.at(1).total.memory, 0);
  }
}

}  // namespace
}  // namespace profd::test
