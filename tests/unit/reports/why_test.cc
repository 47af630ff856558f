#include "profd/why/why.h"

#include <gmock/gmock.h>

#include "tests/unit/reports/made_profile.h"

namespace profd::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

class Findings : public testing::Test {
 protected:
  Findings() {
    profile_.info.range = {next_, next_ + 60s};
    profile_.info.observed = 60s;
  }

  TaskId Postgres(int32_t pid, const std::string& unit) {
    const TaskId task = profile_.MakeTask({.pid = pid, .tid = pid, .process = "postgres", .unit = unit});
    profile_.Put(task, "main;serve", 10);
    return task;
  }

  void StallBehind(TaskId waiter, TaskId holder) {
    const int64_t length = Duration(400ms).count();
    profile_.events.Add({next_ += 1s, 400ms, ++stalls_, 0, EventKind::kStall},
                        {.task = waiter,
                         .stack = profile_.MakeStack("main;lock_row"),
                         .type = SampleType::kBlocked,
                         .reason = WaitReason::kLock,
                         .waker = holder,
                         .waker_stack = profile_.MakeStack("main;commit")});
    profile_.events.AddDetail({.task = holder, .stack = profile_.MakeStack("main;update_stock")}, length);
  }

  Finding First() {
    const auto fetch = [&](const ProfileQuery&) -> Result<Profile> {
      Profile copy;
      copy.Merge(profile_);
      return copy;
    };
    const Result<Why> why = Diagnose(fetch, {});
    return why && !why->findings.empty() ? why->findings.front() : Finding();
  }

  MadeProfile profile_;
  WallTime next_{100h};
  int64_t stalls_ = 0;
};

TEST_F(Findings, AHoldersPidIsGivenOnlyIfThatOneProcessHeldMostOfTheTime) {
  const TaskId waiter = Postgres(10, "db.service");
  for (const int32_t pid : {11, 12, 13, 14}) StallBehind(waiter, Postgres(pid, "db.service"));
  EXPECT_EQ(First().pid, 0);
  EXPECT_THAT(First().text, HasSubstr("100% of that was behind postgres, which"));

  for (int turn = 0; turn < 6; ++turn) StallBehind(waiter, Postgres(14, "db.service"));
  EXPECT_EQ(First().pid, 14);
  EXPECT_THAT(First().text, HasSubstr("70% of that was behind postgres (pid 14)"));
}

TEST_F(Findings, AStallStaysWithItsUnitWhenTheSumsHaveLostTheirIds) {
  Postgres(0, "orders.service");
  Postgres(0, "stock.service");
  const auto in_orders = [&](int32_t pid) {
    return profile_.MakeTask({.pid = pid, .tid = pid, .process = "postgres", .unit = "orders.service"});
  };
  StallBehind(in_orders(10), in_orders(11));
  EXPECT_THAT(First().text, testing::StartsWith("postgres in orders.service stalled once"));
}

TEST_F(Findings, AStallThatBeganBeforeCollectionLastedAtLeastAsLongAsWasSeen) {
  Event stall{next_, 400ms, 1, 0, EventKind::kStall};
  stall.began_earlier = true;
  profile_.events.Add(stall, {.task = Postgres(10, "db.service"),
                              .stack = profile_.MakeStack("main;lock_row"),
                              .type = SampleType::kBlocked,
                              .reason = WaitReason::kLock});
  EXPECT_THAT(First().text, HasSubstr("for at least 400 ms"));
}

}  // namespace
}  // namespace profd::test
