#include <gmock/gmock.h>

#include <algorithm>
#include <filesystem>

#include "profd/format/input.h"
#include "tests/support/files.h"
#include "tests/unit/service/windows.h"

namespace profd::test {
namespace {

// The fixtures hold these windows, so what follows never changes. Enums go by name, as a store holds their numbers.
template <typename Enum>
Enum Nth(size_t position, std::initializer_list<std::string_view> names) {
  return EnumNamed<Enum>(std::data(names)[position % names.size()]).value();
}

Profile FixtureWindow(WallTime start) {
  Profile window;
  window.info = {.period = 11, .range = {start, start + 10s}, .observed = 9s, .cpus = 12, .samples_lost = 13};
  window.info.grain = {31, 32, 33};
  window.info.ids_dropped = true;
  Dictionary& names = window.names;
  const auto text = [&](std::string_view value) { return names.Intern(value); };
  const auto task = [&](size_t i) {
    const auto pid = static_cast<int32_t>(100 + i);
    return names.Intern(Task{.pid = pid,
                             .tid = pid + 50,
                             .process = text(fmt::format("process {}", i)),
                             .thread = text("thread"),
                             .start_function = text("start"),
                             .cgroup = text("/cgroup"),
                             .unit = text("unit"),
                             .container = text("container"),
                             .pod = text("pod"),
                             .kind = Nth<TaskKind>(i, {"user", "kthread", "interrupt"})});
  };
  const auto stack = [&](size_t i) {
    const Frame leaf{text(fmt::format("leaf {}", i)),
                     text("module"),
                     text("file"),
                     14,
                     Nth<FrameKind>(i, {"user", "kernel", "jit", "marker"}),
                     i % 2 == 0,
                     i % 3 == 0};
    return names.InternStack(std::array{names.Intern(leaf), names.InternMarker("caller"), names.InternMarker("main")});
  };
  for (int i = 0; i < 15; ++i) {
    const auto reason =
        Nth<WaitReason>(i, {"", "lock", "disk", "network", "pipe", "poll", "sleep", "page fault", "child", "preempted",
                            "woken", "idle kernel thread", "stopped", "other", "unknown"});
    window.Add({.task = task(i),
                .stack = stack(i),
                .type = Nth<SampleType>(i, {"cpu", "runnable", "blocked"}),
                .reason = reason,
                .context = Nth<Context>(i + 1, {"", "softirq", "hardirq"}),
                .cause_kind = Nth<CauseKind>(i, {"", "unknown", "process", "cgroup", "shared"}),
                .cpu = i,
                .owner = text("owner"),
                .workqueue = text("queue"),
                .work_function = text("work"),
                .cause = task(i + 1),
                .waker = task(i + 2),
                .waker_stack = stack(i + 1)},
               {.samples = i, .value = 1000 + i});
  }
  window.AddThread(task(0), {7s, 6s, 2s, 1s, 21, 22, 23, {{"page-faults", 24}}});
  return window;
}

// Two windows for each level, as of kFixtureTime.
constexpr WallTime kFixtureTime = kMidnight + 100h;
constexpr std::array<WallTime, 6> kFixtureStarts = {kMidnight,       kMidnight + 10s, kMidnight + 80h,
                                                    kMidnight + 81h, kMidnight + 99h, kMidnight + 99h + 10s};

std::string WriteFixture(const std::string& path) {
  std::filesystem::remove_all(path);
  std::filesystem::create_directory(path);
  const auto store = Must(store::Store::Open(path, {}));
  for (const WallTime start : kFixtureStarts) Must(store->Append(store->last_id() + 1, FixtureWindow(start)));
  Must(store->Age(kFixtureTime, kAnyWindow));
  return path;
}

class StoreOfVersion : public testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(Fixtures, StoreOfVersion, testing::Range(1, store::kStoreVersion + 1));

TEST_P(StoreOfVersion, IsStillReadRolledUpAndAddedTo) {
  const std::string name = GetParam() == 1 ? "store-v1.db" : fmt::format("store-v{}", GetParam());
  const std::string fixture = SourcePath("tests/unit/service/" + name);
  ASSERT_TRUE(Exists(fixture)) << "a new version needs a fixture: commit " << WriteFixture(BuildPath(name));
  const TempDir dir;
  std::filesystem::copy(fixture, dir.Path(GetParam() == 1 ? "history.db" : ""),
                        std::filesystem::copy_options::recursive);
  const auto store = Must(store::Store::Open(dir.path(), {}));
  Must(store->table().Convert());
  EXPECT_EQ(store->table().mishap(), std::nullopt);

  EXPECT_EQ(Ledger().Add(*store, {.range = {kFixtureStarts[4], kFixtureTime}}).totals,
            Ledger().Add(FixtureWindow(kFixtureStarts[4])).Add(FixtureWindow(kFixtureStarts[5])).totals);
  Ledger truth(Ledger::Detail::kNoIds);
  for (const WallTime start : kFixtureStarts) truth.Add(FixtureWindow(start));
  EXPECT_EQ(Ledger(Ledger::Detail::kNoIds).Add(*store).totals, truth.totals);
  EXPECT_EQ(store->table().Activities({.min_level = 2}),
            (std::vector<store::Activity>{{{kMidnight, kMidnight + 20s}, 18s, 2s, 12s, 0s, 4s}}));
  Must(store->Read({}, [](const Profile& part, auto) -> Result<> {
    EXPECT_THAT(part.info.grain, testing::ElementsAre(31, 32, 33, 0, 0));
    EXPECT_EQ(std::tuple(part.info.period, part.info.cpus, part.info.ids_dropped), std::tuple(11, 12, true));
    return {};
  }));

  Must(store->Append(store->last_id() + 1, FixtureWindow(kFixtureTime)));
  Must(store->Age(kFixtureTime + 60h, kAnyWindow));
  EXPECT_EQ(Ledger(Ledger::Detail::kNoIds).Add(*store).totals, truth.Add(FixtureWindow(kFixtureTime)).totals);
}

// `profctl record -F 499 -- waits 1`, kept from version 2 of the encoding.
TEST(RecordingOfVersion2, StillGivesItsTotals) {
  const Profile recording = Must(ReadProfile(ReadText(SourcePath("tests/system/reports/waits-v2.pprof"))));
  const Dictionary& names = recording.names;
  ThreadTotals threads;
  for (const ThreadRow& row : recording.threads()) threads += row.totals;
  EXPECT_THAT(std::tuple(threads.cpu.count(), threads.runnable.count(), threads.blocked.count()),
              testing::FieldsAre(128'350'349, 3'201'554'026, 9'182'051'226));

  const auto waited_us = [&](std::string_view function) {
    const auto is_it = [&](FrameId frame) { return names[names[frame].function] == function; };
    double total = 0;
    for (const auto& [key, amount] : recording.samples()) {
      if (IsWait(key.type) && (function.empty() || std::ranges::any_of(names[key.stack], is_it))) {
        total += static_cast<double>(amount.value) / 1000;
      }
    }
    return total;
  };
  EXPECT_NEAR(waited_us(""), 12'383'605, 1);
  // By the workload's own clocks.
  EXPECT_NEAR(waited_us("wait_rare"), 200'049, 100);
  EXPECT_NEAR(waited_us("wait_on_socket"), 1'025'033, 100);
}

}  // namespace
}  // namespace profd::test
