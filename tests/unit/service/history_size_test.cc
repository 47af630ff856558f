// Answers that outgrow their memory or their unit.

#include <gmock/gmock.h>

#include "tests/unit/service/history_fixture.h"

namespace profd::test {
namespace {

using testing::ElementsAre;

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

}  // namespace
}  // namespace profd::test
