#include "daemon/history/coverage.h"

#include <gmock/gmock.h>

#include "tests/unit/service/windows.h"

namespace profd::test {
namespace {

TEST(Clock, AStepForwardExpiresHistoryOnlyOnceItHasHeld) {
  history::AgeingClock clock(kMidnight);
  const MonoTime boot;
  const WallTime ahead = kMidnight + std::chrono::years(9);
  EXPECT_EQ(clock.Now(kMidnight, boot), kMidnight);
  EXPECT_EQ(clock.Now(ahead, boot + 1min), std::nullopt);
  EXPECT_EQ(clock.Now(ahead + 30min, boot + 31min), std::nullopt);
  EXPECT_EQ(clock.Now(ahead + 2h, boot + 121min), ahead + 2h);
}

TEST(Timeline, FewerPointsKeepTheTotalAndTheGap) {
  std::vector<store::Activity> windows;
  for (int i = 0; i < 1000; ++i) {
    const WallTime start = kMidnight + i * 10s + (i < 500 ? 0s : 77s);
    windows.push_back({.range = {start, start + 10s}, .observed = 10s, .user = 1s});
  }
  const std::vector<store::Activity> points = history::ToTimeline(windows, 100);
  EXPECT_THAT(points.size(), testing::AllOf(testing::Gt(30), testing::Le(100)));
  Duration user{};
  for (const store::Activity& point : points) {
    user += point.user;
    EXPECT_EQ(point.observed, point.range.end - point.range.start);
  }
  EXPECT_EQ(user, 1000s);
}

}  // namespace
}  // namespace profd::test
