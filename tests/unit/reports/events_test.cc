#include <gmock/gmock.h>

#include <cmath>

#include "profd/format/pprof.h"
#include "profd/profile/reduce.h"
#include "profd/profile/thinning.h"
#include "profd/why/stalls.h"
#include "profd/why/why.h"
#include "tests/unit/reports/made_profile.h"

namespace profd::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

constexpr WallTime kNoon = std::chrono::sys_days(std::chrono::year(2026) / 3 / 1) + 12h;

class Timed : public testing::Test {
 protected:
  Timed() { profile_.info = {.range = {kNoon, kNoon + 60s}, .observed = 60s, .cpus = 2}; }

  TaskId Thread(const std::string& unit, int32_t pid, int32_t tid) {
    return profile_.MakeTask({pid, tid, unit, "worker", "/" + unit, unit + ".service"});
  }

  void AddStall(TaskId task, std::string_view frames, Duration at, Duration length,
                SampleKey key = {.reason = WaitReason::kLock}, bool ongoing = false) {
    key.task = task;
    key.stack = profile_.MakeStack(frames);
    key.type = SampleType::kBlocked;
    profile_.events.Add({kNoon + at, length, at.count(), 0, EventKind::kStall, ongoing}, key);
  }

  FetchProfile Fetch() const {
    return [this](const ProfileQuery& query) { return Select(profile_, query.selection); };
  }
  Stalls StallsOf(const std::string& unit, const StallsRequest& request = {}) const {
    return FindStalls(Fetch(), {.selection = {.labels = {{"unit", {unit}}}}}, request).value();
  }

  MadeProfile profile_;
};

TEST_F(Timed, AStormInOneUnitPushesOutNoOthersStallsAndOnlyItsAnswerSaysWhatItLacks) {
  for (int each = 0; each < 5000; ++each) {
    AddStall(Thread("storm", 100 + each % 40, 1000 + each), "main;query", each * 1ms, 2s + each * 1us);
  }
  for (int each = 0; each < 5; ++each) AddStall(Thread("quiet", 7, 7), "main;save", each * 1s, 60ms);
  ThinEvents(profile_, {.stalls = 32});

  EXPECT_EQ(StallsOf("quiet").rows.size(), 5);
  EXPECT_THAT(StallsOf("quiet").info.notes, testing::IsEmpty());
  const Stalls storm = StallsOf("storm");
  ASSERT_EQ(storm.rows.size(), 27);
  EXPECT_EQ(storm.rows.front().length, 2s + 4999us);
  EXPECT_THAT(storm.info.notes, testing::ElementsAre(HasSubstr("4,973 more waits, of up to 2.00 s")));
  EXPECT_THAT(StallsOf("storm", {.over = 3s}).info.notes, testing::IsEmpty());
}

TEST_F(Timed, AThreadThatPausesEverySecondDoesNotPushOutItsProgramsRareFreeze) {
  for (int each = 0; each < 600; ++each) {
    AddStall(Thread("shop", 7, 8), "main;poll;pause", each * 1s, 1s, {.reason = WaitReason::kSleep});
  }
  AddStall(Thread("shop", 7, 9), "main;save", 5s, 300ms);
  ThinEvents(profile_, {.stalls = 8});
  EXPECT_EQ(StallsOf("shop").rows.back().place.function, "save");
}

TEST_F(Timed, AWaitThatSeveralWindowsReportIsOneRowAndWaitsForWorkAreLeftOut) {
  const TaskId task = Thread("shop", 7, 7);
  for (const Duration length : {5s, 15s}) AddStall(task, "main;save", 5s, length, {.reason = WaitReason::kLock}, true);
  EXPECT_TRUE(StallsOf("shop").rows.at(0).ongoing);
  AddStall(task, "main;save", 5s, 17s);
  AddStall(task, "main;accept", 30s, 20s, {.reason = WaitReason::kNetwork, .idle = Idle::kYes});
  const Stalls stalls = StallsOf("shop");
  ASSERT_EQ(stalls.rows.size(), 1);
  EXPECT_EQ(stalls.rows[0].length, 17s);
  EXPECT_FALSE(stalls.rows[0].ongoing);
  EXPECT_EQ(FindStalls(Fetch(), {.selection = {.include_idle = true}})->rows.size(), 2);
  EXPECT_THAT(FindStalls(Fetch(), {.since = kNoon + 23s})->rows, testing::IsEmpty());
}

TEST_F(Timed, ARecordingKeepsEachWithItsDetails) {
  const TaskId holder = Thread("shop", 7, 8);
  profile_.Put(holder, "main;tick;rehash", 300);
  AddStall(Thread("shop", 7, 9), "main;save", 5s, 300ms,
           {.reason = WaitReason::kLock, .waker = holder, .waker_stack = profile_.MakeStack("main;tick")});
  profile_.events.AddDetail(profile_.samples()[0].key, 290 * kMs);
  profile_.events.Add({.start = kNoon + 1s, .value = 11, .kind = EventKind::kEnd}, {.task = holder});
  const std::string before = StallsToJson(StallsOf("shop"));
  EXPECT_THAT(before, HasSubstr("in tick, which meanwhile ran in rehash for 290 ms"));

  static_cast<Profile&>(profile_) = ReadPprof(WritePprof(profile_, {.gzip = false})).value();
  EXPECT_EQ(StallsToJson(StallsOf("shop")), before);
  EXPECT_EQ(profile_.samples().size(), 1);
  EXPECT_EQ(profile_.events.entries().back().value, 11);
}

TEST_F(Timed, MomentsGiveWayBeforeSumsDoAndStayUnbiased) {
  const TaskId task = Thread("shop", 7, 7);
  profile_.Put(task, "main;hot", 75'000);
  profile_.Put(task, "main;cold", 25'000);
  for (int each = 0; each < 100'000; ++each) {
    profile_.events.Add({kNoon + each * 1ms, {}, kMs}, profile_.samples()[each % 4 == 0 ? 1 : 0].key);
  }
  EXPECT_FALSE(ReduceToFit(profile_, 256 * 1024));
  EXPECT_LE(profile_.MemoryBytes(), 256 * 1024);
  double cold = 0;
  for (const Event& event : profile_.events.list()) {
    if (profile_.events.KeyOf(event) == profile_.samples()[1].key) cold += static_cast<double>(event.value);
  }
  const auto kept = static_cast<double>(profile_.events.entries().size());
  EXPECT_NEAR(cold / (25'000 * kMs), 1, 4 / std::sqrt(kept / 4));
  EXPECT_EQ(profile_.events.entries().back().kind, EventKind::kMomentsThinned);
}

TEST_F(Timed, WhyRanksServicesAndSaysNothingOfThoseThatAreWell) {
  const auto add = [&](const std::string& unit, int32_t pid, int64_t running, int64_t waiting, WaitReason reason) {
    const TaskId task = Thread(unit, pid, pid);
    profile_.Put(task, "main;work", running);
    profile_.PutWait(task, "main;save;libc.so.6!fsync", waiting, reason);
    profile_.AddThread(task, {.cpu = running * 1ms, .blocked = 60s - running * 1ms});
  };
  add("well", 1, 6000, 2000, WaitReason::kDisk);
  add("resting", 2, 100, 59'000, WaitReason::kSleep);
  EXPECT_THAT(Diagnose(Fetch(), {})->findings, testing::IsEmpty());

  add("busy", 3, 59'000, 0, WaitReason::kDisk);
  add("journal", 4, 3000, 45'000, WaitReason::kDisk);
  const std::vector<Finding> findings = Diagnose(Fetch(), {})->findings;
  ASSERT_EQ(findings.size(), 2);
  EXPECT_EQ(findings[0].text, "journal waited for the disk for 45.0 s (75% of the time) in save.");
  EXPECT_EQ(CommandLineOf(findings[0].next, {}), "top --command journal --type blocked --reason disk");
  EXPECT_EQ(findings[1].function, "work");
}

}  // namespace
}  // namespace profd::test
