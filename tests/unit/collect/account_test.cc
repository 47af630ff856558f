#include <gtest/gtest.h>

#include <random>

#include "daemon/collect/governor.h"
#include "daemon/collect/page_storm.h"
#include "daemon/collect/record_router.h"
#include "daemon/collect/window_clock.h"
#include "profd/profile/long_waits.h"
#include "tests/support/reader_hook.h"

namespace profd {
namespace {

constexpr uint64_t kMs = 1'000'000;
constexpr uint64_t kStart = 1000 * kMs;

AbiThread ThreadNamed(int32_t pid, int32_t tid, const std::string& name, const std::string& process = "app") {
  AbiThread thread{.span = static_cast<uint64_t>(tid), .pid = pid, .tid = tid};
  name.copy(thread.names, kAbiCommSize - 1);
  process.copy(thread.names + kAbiCommSize, kAbiCommSize - 1);
  return thread;
}

// Plays the kernel's part. The records have no stacks, so a workqueue's name stands for a call site.
class Accounts : public testing::Test {
 protected:
  void Send(AbiStack record, const std::string& site) {
    record.softirq = -1;
    record.work.cause.kind = kAbiCauseUnknown;
    site.copy(record.work.workqueue, kAbiLabelSize - 1);
    router_.OnStack({record});
  }

  void SendSample(const AbiThread& thread, const std::string& site, uint64_t age = 0) {
    Send({.header = {.kind = kAbiSample, .time = kStart + age}, .thread = thread, .weight = 20 * kMs}, site);
  }

  void SendWait(const AbiThread& thread, const AbiWait& wait, uint16_t flags, const std::string& site) {
    Send({.header = {.kind = kAbiWait}, .thread = thread, .wait = wait, .flags = flags}, site);
  }

  void SendTotals(const AbiThread& thread, uint64_t age, AbiTotals totals) {
    totals.header.time = kStart + age;
    totals.thread = thread;
    totals.span_began = kStart;
    router_.OnTotals(totals);
  }

  // A sample that is not queued work. `softirq` is a vector.
  void SendPlainSample(const AbiThread& thread, int32_t softirq = -1) {
    router_.OnStack({{.header = {.kind = kAbiSample}, .thread = thread, .weight = 20 * kMs, .softirq = softirq}});
  }

  void SendWaker(const AbiThread& woken, const AbiWait& wait, const std::string& name) {
    Send({.header = {.kind = kAbiWaker}, .thread = ThreadNamed(9, 9, name), .subject = woken.span, .wait = wait}, "");
  }

  void MoveEdge(uint64_t age) { ledger_.MoveEdge(sampler::KernelTime(kStart + age)); }

  Profile Write(const account::RawSlice& raw, const TimeRange& range = {}) {
    return symbolizer_->Write(raw, {.range = range}, accounting_, &health_);
  }
  Profile EndSlice(const TimeRange& range = {}) { return Write(ledger_.EndSweep(), range); }

  // The site of time without a stack is "".
  static int64_t TimeAt(const Profile& profile, SampleType type, std::optional<std::string_view> site = std::nullopt) {
    int64_t time = 0;
    for (const auto& [key, amount] : profile.samples()) {
      if (key.type == type && (!site || profile.names[key.workqueue] == *site)) time += amount.value;
    }
    return time;
  }

  std::unique_ptr<collect::Symbolizer> symbolizer_ = collect::Symbolizer::Create({.memory_limit = 64 * kMiB}).value();
  account::Ledger ledger_{{"cycles"}, 10};
  account::HandlerLedger handlers_;
  collect::RecordRouter router_{*symbolizer_, ledger_, handlers_};
  account::Accounting accounting_;
  Health health_;
  const AbiThread one_ = ThreadNamed(1, 1, "app");
};

TEST_F(Accounts, SamplesDivideTheTimeThatTheSchedulerCounted) {
  for (const char* site : {"hot", "hot", "hot", "cold"}) SendSample(one_, site);
  SendTotals(one_, 1000 * kMs, {.usage = {.running = 200 * kMs}, .blocked = 700 * kMs});
  const Profile profile = EndSlice();
  EXPECT_EQ(TimeAt(profile, SampleType::kCpu, "hot"), 150 * kMs);
  EXPECT_EQ(TimeAt(profile, SampleType::kCpu, "cold"), 50 * kMs);
  EXPECT_EQ(TimeAt(profile, SampleType::kRunnable, ""), 100 * kMs);
  EXPECT_EQ(TimeAt(profile, SampleType::kBlocked, ""), 700 * kMs);
}

TEST_F(Accounts, TheLastSliceHasTheSamplesOfAThreadWhoseTotalsNeverCame) {
  SendSample(one_, "hot");
  EXPECT_EQ(TimeAt(EndSlice(), SampleType::kCpu), 0);
  ledger_.ReleaseSamples();
  EXPECT_EQ(TimeAt(EndSlice(), SampleType::kCpu, "hot"), 20 * kMs);
}

TEST_F(Accounts, ACertainWaitKeepsItsLengthBesideSampledOnes) {
  SendWait(one_, {kStart, kStart + (200 * kMs), kStart + (200 * kMs), 50 * kMs}, kAbiBlockedChosen, "rare");
  SendWait(one_, {kStart + (300 * kMs), kStart + (301 * kMs), kStart + (301 * kMs), 50 * kMs}, kAbiBlockedChosen,
           "tiny");
  SendTotals(one_, 1000 * kMs, {.usage = {.running = 100 * kMs}, .blocked = 900 * kMs});
  const Profile profile = EndSlice();
  EXPECT_EQ(TimeAt(profile, SampleType::kBlocked, "rare"), 200 * kMs);
  EXPECT_EQ(TimeAt(profile, SampleType::kBlocked, "tiny"), 700 * kMs);
}

TEST_F(Accounts, AWaitIsBookedInEachSliceThatItSpansEvenAfterNamesAreForgotten) {
  const AbiWait open{.began = kStart};
  SendTotals(one_, 100 * kMs, {.blocked = 100 * kMs, .open = open});
  SendWait(one_, open, kAbiSpansSweep, "stuck");
  EXPECT_EQ(TimeAt(EndSlice(), SampleType::kBlocked, "stuck"), 100 * kMs);
  symbolizer_->ForgetNames();
  SendTotals(one_, 300 * kMs, {.blocked = 300 * kMs, .open = open});
  EXPECT_EQ(TimeAt(EndSlice(), SampleType::kBlocked, "stuck"), 200 * kMs);
  const AbiWait ended{kStart, kStart + (340 * kMs), kStart + (350 * kMs)};
  SendTotals(one_, 400 * kMs, {.usage = {.running = 50 * kMs}, .blocked = 340 * kMs, .resumed = ended});
  const Profile last = EndSlice();
  EXPECT_EQ(TimeAt(last, SampleType::kBlocked, "stuck"), 40 * kMs);
  EXPECT_EQ(TimeAt(last, SampleType::kRunnable, "stuck"), 10 * kMs);
  EXPECT_EQ(health_.wait_stacks, 1);
}

TEST_F(Accounts, UnsampledTimeStaysWithItsThreadAndOnlyALuckySampleStandsForPeers) {
  SendPlainSample(ThreadNamed(1, 2, "lucky"));
  SendTotals(ThreadNamed(1, 2, "lucky"), kMs, {.usage = {.running = kMs}});
  SendTotals(ThreadNamed(1, 3, "unseen"), 2 * kMs, {.usage = {.running = 2 * kMs}});
  SendSample(ThreadNamed(1, 4, "queued"), "item");
  SendTotals(ThreadNamed(1, 4, "queued"), kMs, {.usage = {.running = kMs}});
  for (int i = 0; i < 50; ++i) SendPlainSample(ThreadNamed(1, 5, "busy"));
  SendTotals(ThreadNamed(1, 5, "busy"), 1000 * kMs, {.usage = {.running = 1000 * kMs}});
  const Profile profile = EndSlice();
  std::map<int32_t, Amount> by_tid;
  for (const auto& [key, amount] : profile.samples()) by_tid[profile.names[key.task].tid] += amount;
  EXPECT_NEAR(by_tid[2].unseen, 19.5 * kMs, 0.1 * kMs);  // a sample stands for 20 ms in all
  EXPECT_EQ(by_tid[3], (Amount{.value = 2 * kMs}));
  EXPECT_NEAR(by_tid[4].unseen, 19.5 * kMs, 0.1 * kMs);
  EXPECT_EQ(by_tid[5], (Amount{.samples = 50, .value = 1000 * kMs}));
}

TEST_F(Accounts, AStormOfBriefThreadsSharesARowButForThoseWithAStack) {
  const auto worker = [](int32_t tid) { return ThreadNamed(1, tid, fmt::format("worker-{}", tid)); };
  SendPlainSample(worker(90));
  for (int32_t tid = 2; tid < 102; ++tid)
    SendTotals(worker(tid), kMs, {.flags = kAbiSpanBorn | kAbiSpanEnded, .usage = {.running = kMs}});
  const Profile profile = EndSlice();
  std::map<std::string_view, uint64_t> cpu;
  for (const auto& [task, totals] : profile.threads())
    cpu[profile.names[profile.names[task].thread]] += totals.cpu.count();
  EXPECT_EQ(profile.threads().size(), 12);
  EXPECT_EQ(cpu["worker-11"], kMs);
  EXPECT_EQ(cpu["worker-90"], kMs);
  EXPECT_EQ(cpu["worker-*"], 89 * kMs);
  EXPECT_EQ(TimeAt(profile, SampleType::kCpu), 100 * kMs);
}

TEST_F(Accounts, NoStackStandsForTimeInALaterWindow) {
  SendSample(one_, "old");
  SendTotals(one_, 20 * kMs, {.usage = {.running = 20 * kMs}});
  EndSlice();
  SendTotals(one_, 21 * kMs, {.usage = {.running = 21 * kMs}});
  EXPECT_EQ(TimeAt(EndSlice(), SampleType::kCpu, ""), kMs);
}

TEST_F(Accounts, WhatHappensBetweenAnEdgeAndItsSweepBelongsToTheNextWindow) {
  const AbiThread sleeper = ThreadNamed(2, 2, "sleeper");
  const AbiThread newborn = ThreadNamed(3, 3, "newborn");
  const AbiThread stuck = ThreadNamed(4, 4, "stuck");
  MoveEdge(1000 * kMs);
  SendSample(one_, "early", 990 * kMs);
  SendSample(one_, "late", 1010 * kMs);
  SendWait(sleeper, {kStart, kStart + (1005 * kMs), kStart + (1005 * kMs), 50 * kMs}, kAbiBlockedChosen, "nap");
  SendSample(sleeper, "job", 1020 * kMs);
  router_.OnTotals({.header = {.time = kStart + (1009 * kMs)},
                    .thread = newborn,
                    .span_began = kStart + (1002 * kMs),
                    .flags = kAbiSpanEnded,
                    .usage = {.running = 7 * kMs}});
  SendTotals(one_, 1030 * kMs, {.usage = {.running = 1030 * kMs}});
  SendTotals(sleeper, 1030 * kMs, {.usage = {.running = 25 * kMs}, .blocked = 1005 * kMs});
  SendTotals(stuck, 1030 * kMs, {.blocked = 1030 * kMs, .open = {.began = kStart}});
  const Profile first = EndSlice();
  EXPECT_EQ(TimeAt(first, SampleType::kCpu), 1000 * kMs);
  EXPECT_EQ(TimeAt(first, SampleType::kCpu, "early"), 1000 * kMs);
  EXPECT_EQ(TimeAt(first, SampleType::kBlocked), 2000 * kMs);
  EXPECT_EQ(first.threads().size(), 3);

  MoveEdge(2000 * kMs);
  SendTotals(stuck, 1040 * kMs, {.blocked = 1040 * kMs, .open = {.began = kStart}});
  const Profile second = EndSlice();
  EXPECT_EQ(TimeAt(second, SampleType::kCpu, "late"), 30 * kMs);
  EXPECT_EQ(TimeAt(second, SampleType::kCpu, "job"), 25 * kMs);
  EXPECT_EQ(TimeAt(second, SampleType::kCpu, ""), 7 * kMs);
  EXPECT_EQ(TimeAt(second, SampleType::kBlocked, "nap"), 5 * kMs);
  EXPECT_EQ(TimeAt(second, SampleType::kBlocked, ""), 40 * kMs);
}

TEST_F(Accounts, AWindowIsTheSameHoweverOftenItWasAskedFor) {
  const auto window = [&](int32_t tid, uint64_t steps_per_slice) {
    const AbiThread thread = ThreadNamed(tid, tid, "app");
    std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed): a failure must repeat
    account::RawSlice raw;
    AbiTotals totals{};
    for (uint64_t step = 1; step <= 50; ++step) {
      if (random() % 5 == 0) SendSample(thread, fmt::format("site{}", random() % 3));
      totals.usage.running += random() % (8 * kMs);
      totals.blocked += 190 * kMs;
      if (step % steps_per_slice != 0) continue;
      SendTotals(thread, step * 200 * kMs, totals);
      raw.Append(ledger_.EndSweep());
    }
    const Profile profile = Write(raw);
    std::vector<Amount> amounts;
    for (const Sample& sample : profile.samples()) amounts.push_back(sample.amount);
    EXPECT_EQ(TimeAt(profile, SampleType::kCpu, ""), 0);
    return amounts;
  };
  EXPECT_EQ(window(1, 1), window(2, 50));
}

// One thread waits at one place from 1 s to 26 s, then to 43 s, and then for good.
TEST_F(Accounts, ALongWaitBelongsToItsOwnWakerInEveryRangeThatHasItsEnd) {
  constexpr uint64_t kSecond = 1000 * kMs;
  const std::array<AbiWait, 3> waits = {{{kStart + kSecond, kStart + (26 * kSecond), kStart + (26 * kSecond)},
                                         {kStart + (26 * kSecond), kStart + (43 * kSecond), kStart + (43 * kSecond)},
                                         {kStart + (43 * kSecond)}}};
  const WallTime midnight(std::chrono::days(20000));
  std::vector<Profile> windows;
  size_t open = 0;
  for (uint64_t end = 10; end <= 60; end += 10) {
    AbiTotals totals{.usage = {.running = kSecond}, .blocked = (end - 1) * kSecond};
    if (waits[open].ended != 0 && waits[open].ended < kStart + (end * kSecond)) {
      SendWaker(one_, waits[open], open == 0 ? "first" : "second");
      totals.resumed = waits[open++];
    }
    totals.open = {.began = waits[open].began};
    SendTotals(one_, end * kSecond, totals);
    SendWait(one_, totals.open, kAbiSpansSweep, "read");
    windows.push_back(EndSlice({midnight + std::chrono::seconds(end - 10), midnight + std::chrono::seconds(end)}));
  }

  using Seconds = std::map<std::string, double>;
  const auto sum = [](std::span<const Profile> parts, OlderClaims older) {
    Profile all;
    for (const Profile& part : parts) all.Merge(part);
    SettleLongWaits(all, older);
    return all;
  };
  const auto by_waker = [&](std::span<const Profile> parts) {
    const Profile all = sum(parts, OlderClaims::kDrop);
    Seconds seconds;
    for (const auto& [key, amount] : all.samples()) {
      if (key.type != SampleType::kBlocked) continue;
      seconds[std::string(all.names[all.names[key.waker].thread])] += static_cast<double>(amount.value) / 1e9;
    }
    return seconds;
  };
  const std::span<const Profile> all(windows);
  EXPECT_EQ(by_waker(all), (Seconds{{"first", 25}, {"second", 17}, {"", 17}}));
  EXPECT_EQ(by_waker(all.subspan(1)), (Seconds{{"first", 16}, {"second", 17}, {"", 17}}));
  EXPECT_EQ(by_waker(all.subspan(2, 2)), (Seconds{{"first", 6}, {"", 14}}));
  EXPECT_EQ(by_waker(all.subspan(3)), (Seconds{{"second", 13}, {"", 17}}));
  EXPECT_EQ(by_waker(all.first(2)), (Seconds{{"", 19}}));

  std::vector<Profile> rolled_up;
  for (size_t first : {0, 1, 3})
    rolled_up.push_back(sum(all.subspan(first, first == 3 ? 3 : first + 1), OlderClaims::kKeep));
  EXPECT_EQ(by_waker(rolled_up), by_waker(all));
  EXPECT_EQ(by_waker(std::span(rolled_up).subspan(1)), by_waker(all.subspan(1)));
  EXPECT_EQ(by_waker(std::span(rolled_up).subspan(2)), by_waker(all.subspan(3)));
}

// The thread ran for 100 ms, in which softirqs took 20 and handlers 10.
TEST_F(Accounts, SoftirqTimeIsTheThreadsAndHandlerTimeIsNeitherItsCpuNorItsWait) {
  for (const bool apart : {false, true}) {
    accounting_.interrupts_apart = apart;
    const AbiThread thread = ThreadNamed(1, apart ? 2 : 1, "app");
    for (const int32_t softirq : {-1, -1, -1, 3}) SendPlainSample(thread, softirq);
    SendTotals(thread, 100 * kMs, {.usage = {.running = (apart ? 70 : 100) * kMs}, .hardirq = 10 * kMs});
    const Profile profile = EndSlice();
    ASSERT_EQ(profile.threads().size(), 1);
    EXPECT_EQ(profile.threads().front().totals.cpu.count(), 90 * kMs);
    EXPECT_EQ(profile.threads().front().totals.runnable.count(), 0);
    EXPECT_EQ(TimeAt(profile, SampleType::kCpu), 90 * kMs);
    int64_t softirq = 0;
    for (const auto& [key, amount] : profile.samples()) {
      EXPECT_EQ(key.task, profile.threads().front().task);
      if (key.context == Context::kSoftirq) softirq += amount.value;
    }
    EXPECT_NEAR(softirq, 20 * kMs, 3 * kMs) << apart;
  }
}

TEST_F(Accounts, AHandlerThatWasForgottenCountsFromZeroAgain) {
  const auto added = [&](int64_t total, uint64_t since) {
    const sampler::HandlerTime time{.handler = 1, .total = Duration(total), .since = sampler::KernelTime(since)};
    const auto pieces = handlers_.Take({&time, 1}, symbolizer_->traces(), MonoNow());
    return pieces.empty() ? 0 : pieces.front().measured.value;
  };
  EXPECT_EQ(added(50, 1), 50);
  EXPECT_EQ(added(70, 1), 20);
  EXPECT_EQ(added(70, 1), 0);
  EXPECT_EQ(added(30, 2), 30);
}

TEST_F(Accounts, ASweepsReportThatAnExitOvertookIsNotCountedTwice) {
  ledger_.BeginSweep();
  SendTotals(one_, 20 * kMs, {.flags = kAbiSpanEnded, .usage = {.running = 20 * kMs}});
  SendTotals(one_, 19 * kMs, {.usage = {.running = 19 * kMs}});
  EXPECT_EQ(TimeAt(EndSlice(), SampleType::kCpu), 20 * kMs);
}

TEST_F(Accounts, SamplesOfAThreadWhoseTotalsWereLostStillCount) {
  SendSample(one_, "last");
  int64_t time = 0;
  for (int slice = 0; slice < 3; ++slice) time += TimeAt(EndSlice(), SampleType::kCpu, "last");
  EXPECT_EQ(time, 20 * kMs);
}

TEST_F(Accounts, AThreadThatSweepsMissedIsNotBookedTwice) {
  SendTotals(one_, 900 * kMs, {.usage = {.running = 900 * kMs}});
  for (int slice = 0; slice < 5; ++slice) EndSlice();
  SendSample(one_, "late");
  SendTotals(one_, 920 * kMs, {.usage = {.running = 920 * kMs}});
  SendTotals(one_, 925 * kMs, {.usage = {.running = 925 * kMs}});
  EXPECT_EQ(TimeAt(EndSlice(), SampleType::kCpu), 25 * kMs);
}

TEST_F(Accounts, ACounterThatSharedThePmuIsScaledToTheWholeTime) {
  SendTotals(one_, 10 * kMs, {.counters = {{.count = 0, .enabled = 10 * kMs, .running = 0}}});
  SendTotals(one_, 40 * kMs, {.counters = {{.count = 1000, .enabled = 40 * kMs, .running = 10 * kMs}}});
  EXPECT_EQ(EndSlice().threads().front().totals.counters.at("cycles"), 4000);
}

TEST_F(Accounts, WhateverIsSampledTheStacksAddUpToTheExactTotals) {
  std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed): a failure must repeat
  std::vector<AbiTotals> totals(200);
  for (uint64_t second = 1; second <= 20; ++second) {
    std::array<int64_t, 3> expected{};
    for (int32_t tid = 1; tid <= std::ssize(totals); ++tid) {
      const AbiThread thread = ThreadNamed((tid / 20) + 1, tid, fmt::format("{}-{}", tid % 3 == 0 ? "io" : "job", tid));
      const uint64_t running = random() % (30 * kMs);
      const uint64_t blocked = random() % (900 * kMs);
      const uint64_t began = kStart + ((second - 1) * 1000 * kMs);
      const uint64_t woken = began + (random() % (blocked + 1));
      if (random() % 4 == 0) SendSample(thread, fmt::format("site{}", random() % 5));
      if (random() % 4 == 0) SendWait(thread, {began, woken, woken + kMs, 400 * kMs}, kAbiBlockedChosen, "wait");
      totals[tid - 1].usage.running += running;
      totals[tid - 1].blocked += blocked;
      SendTotals(thread, second * 1000 * kMs, totals[tid - 1]);
      expected[Index(SampleType::kCpu)] += static_cast<int64_t>(running);
      expected[Index(SampleType::kBlocked)] += static_cast<int64_t>(blocked);
      expected[Index(SampleType::kRunnable)] += static_cast<int64_t>((1000 * kMs) - running - blocked);
    }
    const Profile profile = EndSlice();
    for (const SampleType type : {SampleType::kCpu, SampleType::kRunnable, SampleType::kBlocked}) {
      EXPECT_EQ(TimeAt(profile, type), expected[Index(type)]) << NameOf(type);
    }
  }
}

class Edges : public testing::Test {
 protected:
  static collect::WindowClock::Reading At(int64_t ms, Duration step = {}) {
    return {MonoTime(std::chrono::milliseconds(ms)), Wall(ms) + step};
  }
  static WallTime Wall(int64_t ms) { return WallTime(std::chrono::days(20000) + std::chrono::milliseconds(ms)); }

  collect::WindowClock clock_{At(9500)};
};

TEST_F(Edges, WindowsEndOnRoundTimesThoughTheirSweepsAreLate) {
  EXPECT_EQ(clock_.EndSlice(At(10'003)).info.range, (TimeRange{Wall(9500), Wall(10'000)}));
  EXPECT_FALSE(clock_.EndSlice(At(14'000)).ends_window);
  EXPECT_FALSE(clock_.SkipMissedEdge(At(20'200)));
  const auto ended = clock_.EndSlice(At(20'200));
  EXPECT_TRUE(ended.ends_window);
  EXPECT_EQ(ended.info.range, (TimeRange{Wall(14'000), Wall(20'000)}));
  EXPECT_EQ(ended.info.observed, std::chrono::seconds(6));
}

TEST_F(Edges, AWindowWhoseEdgeWasMissedRunsOnToTheNext) {
  EXPECT_TRUE(clock_.SkipMissedEdge(At(25'000)));
  EXPECT_FALSE(clock_.EndSlice(At(25'000)).ends_window);
  EXPECT_EQ(clock_.edge(), At(30'000).mono);
}

TEST_F(Edges, ASliceThatSpansASuspendOrAStepCoversOnlyWhatWasObserved) {
  for (const Duration step : {std::chrono::hours(8), std::chrono::hours(-8)}) {
    collect::WindowClock clock(At(0));
    const auto ended = clock.EndSlice(At(10'001, step));
    EXPECT_FALSE(ended.follows);
    EXPECT_EQ(ended.info.range, (TimeRange{Wall(0) + step, Wall(10'000) + step}));
    EXPECT_EQ(clock.edge(), At(20'000).mono);
  }
}

TEST(CpuLimit, OnlyLastingChurnOfPagesOnOneCpuIsAStorm) {
  collect::PageStorm storm;
  std::vector<AbiPageTraffic> cpus(2);
  const auto rages_after = [&](int seconds, uint64_t taken, uint64_t freed) {
    for (; seconds > 0; --seconds) {
      cpus[1].taken += storm.raging() ? 0 : taken;
      cpus[1].freed += freed;
      storm.Account(cpus, std::chrono::seconds(1));
    }
    return storm.raging();
  };
  EXPECT_FALSE(rages_after(60, 900'000, 0));        // growth
  EXPECT_FALSE(rages_after(60, 0, 900'000));        // the page cache
  EXPECT_FALSE(rages_after(60, 150'000, 150'000));  // a build
  EXPECT_FALSE(rages_after(5, 400'000, 400'000));
  EXPECT_TRUE(rages_after(1, 400'000, 400'000));
  EXPECT_FALSE(rages_after(1, 1000, 1000));
  EXPECT_TRUE(rages_after(6, 400'000, 400'000));
  EXPECT_FALSE(rages_after(120, 0, 900'000));
}

TEST(CpuLimit, ABriefSpikeIsForgivenAndALastingExcessLowersTheRateUntilItEnds) {
  using std::chrono::milliseconds;
  collect::Governor governor(0.05);
  EXPECT_FALSE(governor.Account(milliseconds(1000), milliseconds(2000)));
  for (int i = 0; i < 30; ++i) governor.Account(milliseconds(governor.Lower(400)), milliseconds(2000));
  EXPECT_EQ(governor.Lower(400), 100);
  for (int i = 0; i < 30; ++i) governor.Account(milliseconds(1), milliseconds(2000));
  EXPECT_FALSE(governor.limiting());
}

}  // namespace
}  // namespace profd
