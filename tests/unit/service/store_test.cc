#include <gmock/gmock.h>

#include <filesystem>
#include <set>

#include "tests/support/files.h"
#include "tests/unit/service/windows.h"

namespace profd::test {
namespace {

std::set<int> LevelsIn(store::Store& store) {
  std::set<int> levels;
  for (const store::Block& block : store.table().Blocks()) levels.insert(block.level);
  return levels;
}

// Mostly the next window, and now and then a gap or a step of the clock either way.
WallTime NextStart(WindowMaker& maker, WallTime end) {
  return maker.Below(6) > 0 ? end : end + std::chrono::seconds(maker.Below(9000) - 3000);
}

class StoreProperty : public testing::TestWithParam<unsigned> {
 protected:
  WindowMaker maker_{GetParam()};
  // A small dictionary makes blocks end at odd places.
  store::StoreLimits limits_{.block_memory = GetParam() % 2 == 0 ? 4 * kMiB : 24 * kKiB};
};
INSTANTIATE_TEST_SUITE_P(Seeds, StoreProperty, testing::Range(0U, 10U));

TEST_P(StoreProperty, AnyRangeReadsBackExactlyAsItWasStored) {
  const auto store = Must(store::Store::Open("", limits_));
  std::vector<Profile> windows;
  for (WallTime start = kMidnight; windows.size() < 40; start = NextStart(maker_, start + 10s)) {
    windows.push_back(maker_.Make(start));
    Must(store->Append(std::ssize(windows), windows.back()));
  }

  const WallTime from = windows[maker_.Below(40)].info.range.start + 3s;
  for (const TimeRange range : {store::WindowFilter().range, TimeRange{from, from + 45s}}) {
    Ledger truth;
    for (const Profile& window : windows) {
      if (window.info.range.end > range.start && window.info.range.start < range.end) truth.Add(window);
    }
    EXPECT_EQ(Ledger().Add(*store, {.range = range}).totals, truth.totals);
  }
}

TEST(StoredEvents, TheLongestStallsOutliveEveryRollUpWithTheirTimesAndIdsAndMomentsAreNotStored) {
  const auto store = Must(store::Store::Open("", {}));
  constexpr int kWindows = 120;
  for (int number = 0; number < kWindows; ++number) {
    Profile window = WindowMaker(number).Make(kMidnight + number * 10s);
    const SampleKey key{.task = window.names.Intern(Task{.pid = 7, .tid = 100 + number}), .type = SampleType::kBlocked};
    window.events.Add({window.info.range.start + 1234567ns, 100ms + number * 1ms, number, 0, EventKind::kStall}, key);
    window.events.AddDetail(key, number);
    window.events.Add({.start = window.info.range.start, .value = 1}, key);
    Must(store->Append(number + 1, window));
  }
  Must(store->Append(kWindows + 1, WindowMaker(0).Make(kMidnight + 100h)));
  Must(store->Age(kMidnight + 100h, kAnyWindow));
  ASSERT_TRUE(LevelsIn(*store).contains(2));

  std::set<int64_t> kept;
  int64_t dropped = 0;
  Must(store->Read({}, [&](const Profile& run, auto) -> Result<> {
    for (const Event& event : run.events.list()) {
      EXPECT_TRUE(kStalls.Has(event.kind));
      dropped += event.kind == EventKind::kStallsDropped ? event.value : 0;
      if (event.kind != EventKind::kStall) continue;
      kept.insert(event.value);
      EXPECT_EQ(event.start, kMidnight + event.value * 10s + 1234567ns);
      EXPECT_EQ(run.names[run.events.KeyOf(event).task].tid, 100 + event.value);
      EXPECT_THAT(run.events.DetailsOf(event), testing::ElementsAre(testing::Field(&Event::value, event.value)));
    }
    return {};
  }));
  EXPECT_GT(dropped, 0);
  EXPECT_EQ(std::ssize(kept) + dropped, kWindows);
  EXPECT_TRUE(kept.contains(59) && kept.contains(119) && !kept.contains(0));
}

TEST_P(StoreProperty, RollingUpKeepsEveryTotal) {
  const auto store = Must(store::Store::Open("", limits_));
  Ledger truth(Ledger::Detail::kNoIds);
  WallTime start = kMidnight;
  for (store::WindowId id = 1; id <= 50; ++id, start = NextStart(maker_, start + 10s)) {
    const Profile window = maker_.Make(start);
    truth.Add(window);
    Must(store->Append(id, window));
  }

  for (const auto& [age, level] : {std::pair{20h, 1}, std::pair{80h, 2}}) {
    Must(store->Age(start + age, kAnyWindow));
    EXPECT_THAT(LevelsIn(*store), testing::Contains(level));
    EXPECT_EQ(Ledger(Ledger::Detail::kNoIds).Add(*store).totals, truth.totals) << "at level " << level;
  }
}

TEST_P(StoreProperty, AReadWithoutStacksHasEveryOtherTotal) {
  const auto store = Must(store::Store::Open("", limits_));
  Ledger truth(Ledger::Detail::kNoStacks);
  for (int i = 0; i < 20; ++i) {
    const Profile window = maker_.Make(kMidnight + i * 1min);
    truth.Add(window);
    Must(store->Append(i + 1, window));
  }
  Ledger read(Ledger::Detail::kNoStacks);
  Must(store->Read({.stacks = false}, [&](const Profile& part, auto) -> Result<> {
    EXPECT_EQ(part.names.frame_count(), 1);
    read.Add(part);
    return {};
  }));
  EXPECT_EQ(read.totals, truth.totals);
}

TEST(Store, AGaugeHasItsLatestValueBeforeAndAfterARollUp) {
  const auto store = Must(store::Store::Open("", {}));
  for (int i = 1; i <= 4; ++i) {
    Profile window;
    window.info.range = {kMidnight + (i - 1) * 10s, kMidnight + i * 10s};
    window.Add({.type = SampleType::kCpu}, {.value = 1});
    window.Add({.type = SampleType::kMemory, .owner = window.names.Intern(i == 1 ? "freed" : "held")}, {.value = i});
    Must(store->Append(i, window));
  }
  Must(store->Append(5, WindowMaker(1).Make(kMidnight + 20h)));
  for (const Duration age : {0h, 20h}) {
    Must(store->Age(kMidnight + age, kAnyWindow));
    std::vector<int64_t> values;
    Must(store->Read({.range = {kMidnight, kMidnight + 1h}}, [&](const Profile& part, auto) -> Result<> {
      for (const Sample& sample : part.samples()) values.push_back(sample.amount.value);
      return {};
    }));
    EXPECT_THAT(values, testing::ElementsAre(4, 4));
  }
  EXPECT_THAT(LevelsIn(*store), testing::Contains(1));
}

// A later profd differs from this one in the names that it stores, so respelling a name makes a window of its.
TEST(Store, WhatALaterProfdStoredIsSkippedAndNeverRolledAway) {
  Profile window;
  window.info = {.range = {kMidnight, kMidnight + 10s}, .observed = 10s};
  const TaskId task = window.names.Intern(Task{.pod = window.names.Intern("x")});
  window.Add({.task = task}, {.value = 1, .unseen = 9});
  window.Add({.type = SampleType::kBlocked, .reason = WaitReason::kDisk}, {.value = 20});
  window.Add({.type = SampleType::kRunnable}, {.value = 300});
  window.AddThread(task, {.counters = {{"faults", 1}}});
  for (const std::string_view name : {"pod", "unseen", "disk", "runnable", "counters"}) {
    store::EncodedWindow encoded = store::BlockWriter().Encode(window);
    encoded.names.at(encoded.names.find(name)) = 'Z';
    const std::string record = store::ToRecord({.id = 1, .last = 1, .block = 1, .activity = store::ActivityOf(window)},
                                               store::Compress(encoded));
    const TempDir dir;
    const std::string path = dir.Write("history/1.block", record);
    const auto store = Must(store::Store::Open(dir.path(), {}));
    Must(store->Age(kMidnight + 100h, kAnyWindow));
    std::map<std::string_view, int64_t> by_reason;
    Must(store->Read({}, [&](const Profile& part, auto) -> Result<> {
      for (const auto& [key, amount] : part.samples()) by_reason[NameOf(key.reason)] += amount.value;
      return {};
    }));
    EXPECT_EQ(by_reason,
              (decltype(by_reason){{"", name == "runnable" ? 1 : 301}, {name == "disk" ? "other" : "disk", 20}}));
    EXPECT_FALSE(store->table().HasDamage()) << name;
    EXPECT_EQ(ReadText(path), record) << name;
  }
}

TEST(Store, ACrashInARollUpCountsNothingTwice) {
  const TempDir dir;
  WindowMaker maker(6);
  auto store = Must(store::Store::Open(dir.path(), {}));
  for (int i = 0; i < 4; ++i) Must(store->Append(i + 1, maker.Make(kMidnight + i * 10min)));
  const Ledger truth = Ledger(Ledger::Detail::kNoIds).Add(*store);
  const std::string source = ReadText(dir.Path("history/2.block"));
  Must(store->Age(kMidnight + 20h, kAnyWindow));
  ASSERT_FALSE(Exists(dir.Path("history/2.block")));

  dir.Write("history/2.block", source);
  store = Must(store::Store::Open(dir.path(), {}));
  EXPECT_EQ(Ledger(Ledger::Detail::kNoIds).Add(*store).totals, truth.totals);
  Must(store->table().Mend());
  EXPECT_FALSE(Exists(dir.Path("history/2.block")));
}

TEST(Store, OldWindowsBecomeMinutesAndThenTensOfMinutesWithoutPids) {
  const auto store = Must(store::Store::Open("", {}));
  WindowMaker maker(1);
  for (int i = 0; i < 120; ++i) Must(store->Append(i + 1, maker.Make(kMidnight + i * 10s, 10s, 1)));
  Must(store->Append(121, maker.Make(kMidnight + 100h)));
  const store::WindowFilter old{.range = {kMidnight, kMidnight + 1h}};

  for (const auto& [age, windows] : {std::pair{7h, 120}, std::pair{10h, 20}, std::pair{60h, 2}}) {
    Must(store->Age(kMidnight + age, kAnyWindow));
    EXPECT_EQ(store->table().Activities(old).size(), windows) << "after " << age.count() << " hours";
  }
  Must(store->Read(old, [](const Profile& part, std::span<const TimeRange>) -> Result<> {
    EXPECT_EQ(part.info.resolution, 10min);
    for (const Sample& sample : part.samples()) {
      EXPECT_EQ(part.names[sample.key.task].pid, 0);
      EXPECT_EQ(sample.key.cpu, kNoCpu);
    }
    return {};
  }));
}

TEST(Store, ABusyMachinesWindowsAreRolledUpSoonerButNotInTheirFirstHour) {
  const auto store = Must(store::Store::Open("", {.max_size = kMiB}));
  WindowMaker maker(4, 1'000'000);
  for (int i = 0; i < 30; ++i) Must(store->Append(i + 1, maker.Make(kMidnight + i * 1min, 10s, 150)));
  Must(store->Age(kMidnight + 119min, kAnyWindow));
  EXPECT_THAT(LevelsIn(*store), testing::ElementsAre(0));
  Must(store->Age(kMidnight + 2h, kAnyWindow));
  EXPECT_THAT(LevelsIn(*store), testing::Contains(1));
}

TEST(Store, OnlyWhatIsPastTheAgeLimitIsDeleted) {
  const auto store = Must(store::Store::Open("", {.max_age = 24h}));
  WindowMaker maker(2);
  Ledger young(Ledger::Detail::kNoIds);
  for (int hour = 0; hour < 48; hour += 4) {
    const Profile window = maker.Make(kMidnight + hour * 1h);
    if (hour >= 24) young.Add(window);
    Must(store->Append(hour + 1, window));
  }
  Must(store->Age(kMidnight + 48h, kAnyWindow));
  EXPECT_EQ(Ledger(Ledger::Detail::kNoIds).Add(*store).totals, young.totals);
  EXPECT_EQ(store->oldest(), kMidnight + 24h);
}

TEST(Store, TheFilesStayUnderTheSizeLimitAndKeepTheNewestWindows) {
  constexpr size_t kLimit = 512 * kKiB;
  const TempDir dir;
  const auto store = Must(store::Store::Open(dir.path(), {.max_size = kLimit}));
  WindowMaker maker(3, 1'000'000);
  const auto size = [&] {
    size_t bytes = 0;
    for (const auto& file : std::filesystem::directory_iterator(dir.Path("history"))) bytes += file.file_size();
    return bytes;
  };
  store::WindowId id = 0;
  for (; store->oldest().value_or(kMidnight) == kMidnight; ++id) {
    ASSERT_LT(id, 1000);
    const Profile window = maker.Make(kMidnight + id * 10s, 10s, 150);
    Must(store->Append(id + 1, window));
    Must(store->Trim(kAnyWindow));
    ASSERT_LE(size(), kLimit);
  }
  EXPECT_GT(size(), kLimit / 2);
  Duration kept{};
  for (const store::Activity& window : store->table().Activities({})) kept += window.observed;
  EXPECT_EQ(kept, kMidnight + id * 10s - *store->oldest());
}

}  // namespace
}  // namespace profd::test
