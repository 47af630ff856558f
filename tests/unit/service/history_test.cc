#include "daemon/history/history.h"

#include <gmock/gmock.h>

#include <boost/crc.hpp>
#include <filesystem>
#include <fstream>

#include "profd/base/calendar.h"
#include "profd/profile/long_waits.h"
#include "tests/support/files.h"
#include "tests/support/wait.h"
#include "tests/unit/service/windows.h"

namespace profd::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr TimeRange kAllTime{WallTime(), WallTime::max()};
const Selection kEverything{.type = TypeChoice::kWall, .include_idle = true};

class HistoryTest : public testing::Test {
 protected:
  void SetUp() override { Reopen(); }

  void Reopen() {
    history_.reset();
    history_ = Must(history::History::Open(options_));
  }

  void Collect(int slices, Duration length = 10s, bool ends_window = true) {
    for (; slices > 0; --slices, now_ += length) {
      const auto slice = std::make_shared<Profile>(maker_.Make(now_, length));
      truth_.Add(*slice);
      history_->Add(slice, ends_window);
    }
  }

  // Each in a block of its own.
  void StoreWindow(const std::function<void(Profile&)>& fill) {
    const auto window = std::make_shared<Profile>();
    window->info = {.range = {now_, now_ + 10s}, .observed = 10s};
    now_ += 10s;
    fill(*window);
    history_->Add(window, true);
    Reopen();
  }

  Profile Ask(const TimeRange& range = kAllTime) { return Must(history_->Query({range, kEverything})); }
  void ExpectAllThatWasCollected() { EXPECT_EQ(Ledger().Add(Ask()).totals, truth_.totals); }
  bool FaultBecomes(history::HistoryFault fault) {
    return WaitUntil([&] { return history_->status().fault == fault; });
  }

  std::string StorePath() const { return options_.directory + "/history"; }
  std::string FirstBlock() const {
    return std::set<std::filesystem::path>(std::filesystem::directory_iterator(StorePath()), {}).begin()->string();
  }
  std::vector<std::string> FilesSetAside() const {
    std::vector<std::string> contents;
    for (const auto& entry : std::filesystem::directory_iterator(options_.directory)) {
      const std::string path = entry.path();
      if (path.starts_with(StorePath() + ".db.damaged-") && !path.ends_with("-wal")) contents.push_back(ReadText(path));
    }
    return contents;
  }

  TempDir dir_;
  history::HistoryOptions options_{.directory = dir_.Path("state")};
  std::unique_ptr<history::History> history_;
  WindowMaker maker_ = WindowMaker(7).WithoutUnseenTime();
  WallTime start_ = std::chrono::floor<std::chrono::hours>(WallNow()) - 2h;
  WallTime now_ = start_;
  Ledger truth_;
};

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

TEST_F(HistoryTest, OnlyTheDaemonCanReadIt) {
  using std::filesystem::perms;
  EXPECT_EQ(std::filesystem::status(options_.directory).permissions(), perms::owner_all);
  Collect(1);
  history_.reset();
  EXPECT_EQ(std::filesystem::status(StorePath()).permissions(), perms::owner_all);
  EXPECT_EQ(std::filesystem::status(FirstBlock()).permissions(), perms::owner_read | perms::owner_write);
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

TEST_F(HistoryTest, AStartUnderAClockThatIsYearsAheadExpiresNothing) {
  history_.reset();
  const Profile old = maker_.Make(start_ - std::chrono::years(5));
  Must(Must(store::Store::Open(options_.directory, {}))->Append(1, old));
  Reopen();
  Reopen();  // the first has had its chance to age the store by now
  EXPECT_EQ(Ledger().Add(Ask()).totals, Ledger().Add(old).totals);
}

TEST_F(HistoryTest, ALargeAnswerFitsItsMemoryAndKeepsItsTotal) {
  options_.memory = budget::MemoryBudget(2 * kMiB);
  Reopen();
  WindowMaker varied(8, 1'000'000);
  int64_t total = 0;
  for (int i = 0; i < 20; ++i, Reopen()) {
    const auto window = std::make_shared<Profile>(varied.Make(start_ + i * 10s, 10s, 150));
    for (const Sample& sample : window->samples()) total += sample.amount.value;
    history_->Add(window, true);
  }
  const Profile answer = Ask();
  EXPECT_LE(answer.MemoryBytes(), 256 * kKiB);
  for (const Sample& sample : answer.samples()) total -= sample.amount.value;
  EXPECT_EQ(total, 0);
}

TEST_F(HistoryTest, ALargeAnswerKeepsWholeStacksAndCountsNoThreadInPart) {
  options_.memory = budget::MemoryBudget(2 * kMiB);
  for (int i = 0; i < 12; ++i) {
    Reopen();
    const auto window = std::make_shared<Profile>();
    window->info = {.range = {start_ + i * 10s, start_ + (i + 1) * 10s}, .observed = 10s};
    Dictionary& names = window->names;
    for (int job = 0; job <= 200; ++job) {
      const int32_t pid = job == 0 ? 1 : 200 * i + job + 1;
      const TaskId task = names.Intern(Task{pid, pid, names.Intern(job == 0 ? "server" : "job")});
      const std::array frames = {names.InternMarker(std::to_string(pid)), names.InternMarker("main")};
      const Duration cpu = job == 0 ? 1s : 1ms;
      window->Add({.task = task, .stack = names.InternStack(frames), .cpu = 0}, {1, cpu.count()});
      window->AddThread(task, {.cpu = cpu});
    }
    history_->Add(window, true);
  }

  for (const Selection& selection : {Selection(), Selection{.labels = {{"cpu", {"0"}}}}}) {
    const Profile answer = Must(history_->Query({kAllTime, selection}));
    EXPECT_TRUE(answer.info.ids_dropped);
    EXPECT_GT(answer.info.grain[Index(SampleType::kCpu)], 0);
    std::map<std::pair<std::string_view, bool>, Duration> by_name_and_pid;
    for (const auto& [key, amount] : answer.samples()) {
      EXPECT_EQ(answer.names[answer.names[answer.names[key.stack].back()].function], "main");
      const Task task = answer.names[key.task];
      by_name_and_pid[{answer.names[task.process], task.pid == 1}] += Duration(amount.value);
    }
    EXPECT_EQ(by_name_and_pid, (decltype(by_name_and_pid){{{"job", false}, 2400ms}, {{"server", true}, 12s}}));
  }
  // A table is small, so it is as exact as what is stored.
  for (const GroupKey key : {GroupKey::kFunction, By("pid")}) {
    const Top top = Must(history_->QueryTop({{start_, start_ + 30s}}, {key}));
    EXPECT_EQ(std::ranges::count(top.rows, Duration(1ms).count(), &TopRow::self), 600);
    EXPECT_THAT(top.info.notes, ElementsAre());
  }
}

TEST_F(HistoryTest, ALargeAnswerLosesNoTimeWithTheNameThatSelectsIt) {
  options_.memory = budget::MemoryBudget(kMiB);
  for (int i = 0; i < 6; ++i) {
    StoreWindow([&](Profile& window) {
      for (int job = 0; job < 300; ++job) {
        const StringId name = window.names.Intern(fmt::format("job-{}-{}", i, job));
        window.Add({.task = window.names.Intern(Task{.process = name, .thread = window.names.Intern("io")})},
                   {1, 1000});
      }
    });
  }
  EXPECT_EQ(TotalValue(Must(history_->Query({kAllTime, {.labels = {{"thread", {"io"}}}}}))), 6 * 300 * 1000);
}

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

TEST_F(HistoryTest, AWeekOfFiftyThousandThreadsIsAnsweredThoughItOutgrowsNanoseconds) {
  constexpr int kWindows = 28;
  constexpr int64_t kThreads = 50'000;
  for (int i = 0; i < kWindows; ++i) {
    const auto window = std::make_shared<Profile>();
    window->info = {.range = {now_ + (i - kWindows) * 6h, now_ + (i + 1 - kWindows) * 6h}, .observed = 6h};
    const TaskId pool = window->names.Intern(Task{.process = window->names.Intern("server")});
    window->Add({.task = pool, .type = SampleType::kBlocked}, {1, Duration(kThreads * 6h).count()});
    window->Add({.task = pool}, {1, Duration(1s).count()});
    window->AddThread(pool, {.cpu = 1s, .blocked = kThreads * 6h});
    history_->Add(window, true);
    Reopen();
  }
  constexpr int64_t kBlockedUs = kThreads * std::chrono::microseconds(kWindows * 6h).count();
  EXPECT_EQ(Must(history_->QueryTop({kAllTime}, {By("process")})).total, Duration(kWindows * 1s).count());
  const Top blocked = Must(history_->QueryTop({kAllTime, {.type = TypeChoice::kBlocked}}, {By("process")}));
  EXPECT_EQ(blocked.measure.unit, "microseconds");
  EXPECT_EQ(blocked.rows.at(0).total, kBlockedUs);
  const Profile threads = Must(history_->Query({kAllTime, kEverything}, false));
  EXPECT_TRUE(threads.info.in_microseconds);
  EXPECT_EQ(threads.threads().front().totals.blocked.count(), kBlockedUs);
}

TEST_F(HistoryTest, ASecondDaemonIsRefused) {
  const auto second = history::History::Open(options_);
  ASSERT_FALSE(second);
  EXPECT_THAT(second.error().message, HasSubstr("another profd is already running with the state_dir"));
}

TEST_F(HistoryTest, WhatTheDiskRefusesIsKeptInMemoryAndWrittenLater) {
  Collect(3);
  Reopen();
  bool reported = false;
  std::map<std::string, int64_t> meanwhile;
  {
    const NoRoom full;
    Collect(20);
    reported = WaitUntil([&] { return history_->status().fault != history::HistoryFault::kNone; });
    meanwhile = Ledger().Add(Ask()).totals;
  }
  EXPECT_TRUE(reported);
  EXPECT_EQ(meanwhile, truth_.totals);
  Collect(7);
  EXPECT_TRUE(FaultBecomes(history::HistoryFault::kNone));
  ExpectAllThatWasCollected();
  Reopen();
  ExpectAllThatWasCollected();
}

TEST_F(HistoryTest, AFileThatIsNoStoreIsSetAsideAndHistoryStartsAgain) {
  history_.reset();
  const std::string garbage(8192, 'x');
  WriteText(StorePath() + ".db", garbage);
  Reopen();
  EXPECT_EQ(history_->status().fault, history::HistoryFault::kDamaged);
  EXPECT_THAT(history_->status().store.problem, HasSubstr("has been set aside as"));
  Collect(2);
  Reopen();
  ExpectAllThatWasCollected();
  EXPECT_THAT(FilesSetAside(), ElementsAre(garbage));
}

TEST_F(HistoryTest, AQueryThatMeetsDamageAnswersFromTheRestAndShowsWhatIsMissing) {
  Collect(2);
  const Ledger before = truth_;
  Collect(1);
  truth_ = before;
  Reopen();
  Collect(2);
  Reopen();
  std::string damaged = ReadText(FirstBlock());
  damaged[damaged.size() - 9] ^= 1;
  std::fstream(FirstBlock()) << damaged;  // in place, or the history could find it cut short

  const Profile answer = Ask();
  EXPECT_EQ(Ledger().Add(answer).totals, truth_.totals);
  EXPECT_THAT(answer.info.gaps, ElementsAre(TimeRange{start_ + 20s, start_ + 30s}));
  const std::string note =
      "A damaged file has cost history within " + FormatTimeRange({start_ + 20s, start_ + 30s}) + ".";
  EXPECT_THAT(answer.info.notes, testing::Contains(note));
  ASSERT_TRUE(FaultBecomes(history::HistoryFault::kDamaged));
  EXPECT_THAT(FilesSetAside(), ElementsAre(damaged));
  EXPECT_THAT(Must(history_->QueryTop({kAllTime}, {By("process")})).info.notes, testing::Contains(note));
  EXPECT_THAT(Ask({start_ + 30s, now_}).info.notes, testing::Not(testing::Contains(note)));
  Collect(2);
  Reopen();
  ExpectAllThatWasCollected();
  EXPECT_EQ(history_->status().fault, history::HistoryFault::kNone);
}

TEST_F(HistoryTest, AQueryNamesDamageThatWasFoundAtTheStart) {
  for (int block = 0; block < 3; ++block, Reopen()) Collect(2);
  const auto cut_first_block = [&](size_t size) {
    history_.reset();
    std::filesystem::resize_file(FirstBlock(), size);
    Reopen();
    return Ask().info.notes;
  };
  EXPECT_THAT(cut_first_block(std::filesystem::file_size(FirstBlock()) - 1),
              testing::Contains(HasSubstr("cost history within " + FormatTimeRange({start_ + 10s, start_ + 20s}))));
  EXPECT_THAT(cut_first_block(1), testing::Contains(HasSubstr("cost history before " + FormatLocalTime(start_ + 20s))));
}

TEST_F(HistoryTest, AStoreThatIsDeletedOrReplacedIsMadeAgainWithAllThatItHeld) {
  namespace fs = std::filesystem;
  const std::string copy = dir_.Path("copy");
  const std::vector<std::function<void()>> mishaps = {
      [&] { fs::remove(FirstBlock()); },
      [&] { fs::remove_all(StorePath()); },
      [&] { fs::remove_all(options_.directory); },
      [&] {
        fs::copy(options_.directory, copy, fs::copy_options::recursive);
        fs::remove_all(options_.directory);
        fs::rename(copy, options_.directory);
      },
  };
  for (const auto& mishap : mishaps) {
    Collect(1);
    Reopen();
    const int64_t size = history_->status().store.bytes;
    Collect(1);
    ASSERT_TRUE(WaitUntil([&] { return history_->status().store.bytes > size; }));
    mishap();
    Collect(2);
    ASSERT_TRUE(FaultBecomes(history::HistoryFault::kDeleted));
    EXPECT_THAT(history_->status().store.problem, HasSubstr("has been made again; to start afresh, stop profd"));
    EXPECT_FALSE(history::History::Open(options_)) << "the new folder is locked too";
    Reopen();
    ExpectAllThatWasCollected();
  }
  history_.reset();
  fs::remove_all(StorePath());
  Reopen();
  EXPECT_EQ(Ask().info.observed, 0s);
  EXPECT_EQ(history_->status().fault, history::HistoryFault::kNone);
}

TEST_F(HistoryTest, AStoreOfANewerVersionIsLeftUntouched) {
  Collect(3);
  history_.reset();
  std::string newer = ReadText(FirstBlock());
  ++newer[8];  // the version, which the checksum before it covers, with the head whose size follows
  boost::crc_32_type crc;
  crc.process_bytes(&newer[8], 8 + static_cast<uint8_t>(newer[12]));
  for (int i = 0; i < 4; ++i) newer[4 + i] = static_cast<char>(crc.checksum() >> (8 * i));
  WriteText(FirstBlock(), newer);
  Reopen();
  EXPECT_EQ(history_->status().fault, history::HistoryFault::kNewerFormat);
  EXPECT_THAT(history_->status().store.problem, HasSubstr("written by a newer profd"));
  truth_ = Ledger();
  Collect(20);
  ExpectAllThatWasCollected();
  history_.reset();
  EXPECT_EQ(ReadText(FirstBlock()), newer);
  EXPECT_EQ(std::distance(std::filesystem::recursive_directory_iterator(options_.directory), {}), 2);

  std::filesystem::rename(StorePath(), dir_.Path("away"));
  Reopen();
  EXPECT_EQ(history_->status().fault, history::HistoryFault::kNone);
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

TEST_F(HistoryTest, ARangeOnRoundTimesLeavesOutTheWindowThatVersion1EndedLate) {
  const WallTime start = now_;
  now_ += 1ms;
  Collect(4);
  const TimeRange middle{start + 10s, start + 30s};
  EXPECT_EQ(Ask(middle).info.range, (TimeRange{middle.start + 1ms, middle.end + 1ms}));
  Reopen();
  EXPECT_EQ(Ask(middle).info.range, (TimeRange{middle.start + 1ms, middle.end + 1ms}));
}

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
