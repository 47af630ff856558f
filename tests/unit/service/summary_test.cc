#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>

#include "daemon/history/history.h"
#include "profd/profile/long_waits.h"
#include "tests/support/files.h"
#include "tests/support/wait.h"
#include "tests/unit/service/windows.h"

namespace profd::test {
namespace {

// Half an hour, in several blocks for each ten minutes. One thread waits for 400 s at a time, across them.
class Summaries : public testing::Test {
 protected:
  static constexpr Duration kWindow = 20s;
  static constexpr int kWindows = 90;
  static constexpr int kWindowsOfWait = 20;

  void SetUp() override {
    history::ArchiveOptions options = history::ToArchiveOptions(options_);
    options.limits.block_memory = 400 * kKiB;
    const auto archive = Must(history::Archive::Open(options));
    for (int i = 0; i < kWindows; ++i) archive->Append(i + 1, MakeWindow(i), 0);
    while (archive->Summarize(4 * kMiB)) continue;
    ASSERT_GE(Files(kFolder).size(), 6);
  }

  Profile MakeWindow(int number) {
    Profile window = maker_.Make(start_ + number * kWindow, kWindow, 200);
    Dictionary& names = window.names;
    const FrameId site = names.Intern(Frame{.function = names.Intern("take_stock")});
    SampleKey key{.task = names.Intern(Task{.pid = 1, .tid = 1, .process = names.Intern("shop")}),
                  .stack = names.InternStack({&site, 1}),
                  .type = SampleType::kBlocked,
                  .basis = Basis::kExact};
    Amount amount{.value = kWindow.count()};
    if (number % kWindowsOfWait == kWindowsOfWait - 1) {
      key.waker = names.Intern(Task{.pid = 2, .tid = 2, .process = names.Intern("backup")});
      ClaimEarlierWait((kWindowsOfWait - 1) * kWindow, window.info.range.start, key, amount);
    }
    window.Add(key, amount);
    return window;
  }

  std::vector<std::filesystem::path> Files(const std::string& folder) const {
    std::vector<std::filesystem::path> files;
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator(options_.directory + folder, ignored)) {
      if (entry.is_regular_file()) files.push_back(entry.path());
    }
    return files;
  }

  Top Ask(GroupKey key, const Selection& selection) const {
    return Must(Must(history::History::Open(options_))->QueryTop({range_, selection}, {.key = key}));
  }

  static std::vector<std::string> Figures(const Top& top) {
    std::vector<std::string> lines = NotesOf(top.info, TypeChoice::kWall);
    lines.push_back(fmt::format("{} {} {}", top.total, top.idle, DescribeCoverage(top.info)));
    for (const TopRow& row : top.rows) {
      lines.push_back(fmt::format("{} {} {} {} {} {} {}", row.name, row.module, row.pid, row.self, row.total, row.idle,
                                  row.samples));
    }
    return lines;
  }

  static constexpr const char* kFolder = "/history/summaries";
  TempDir dir_;
  history::HistoryOptions options_{.directory = dir_.Path("state")};
  WindowMaker maker_{11, 300};
  WallTime start_ = std::chrono::floor<std::chrono::hours>(WallNow()) - 2h;
  TimeRange range_{start_ + 7 * kWindow, start_ + kWindows * kWindow};
};

TEST_F(Summaries, GiveWhatTheBlocksDoByEveryKey) {
  std::vector<std::pair<GroupKey, Selection>> questions;
  for (size_t key = 0; key < kEnumNames<GroupKey>.size(); ++key) {
    for (const TypeChoice type : {TypeChoice::kCpu, TypeChoice::kWall})
      questions.push_back({static_cast<GroupKey>(key), {.type = type}});
  }
  questions.push_back({By("thread"), {.labels = {{"comm", {"db"}}}}});
  std::vector<Top> summarized;
  summarized.reserve(questions.size());
  for (const auto& [key, selection] : questions) summarized.push_back(Ask(key, selection));
  const auto threads = [&] {
    return Ledger().Add(Must(Must(history::History::Open(options_))->Query({range_, {}}, false))).totals;
  };
  const auto summarized_threads = threads();
  std::filesystem::remove_all(options_.directory + kFolder);
  EXPECT_EQ(summarized_threads, threads());
  for (size_t i = 0; i < questions.size(); ++i) {
    SCOPED_TRACE(NameOf(questions[i].first));
    const Top read = Ask(questions[i].first, questions[i].second);
    ASSERT_EQ(Figures(summarized[i]), Figures(read));
    for (size_t row = 0; row < read.rows.size() && TaskLabelOf(questions[i].first) == nullptr; ++row)
      EXPECT_NEAR(summarized[i].rows[row].error, read.rows[row].error, 1e-3 * read.rows[row].error + 1);
  }
}

TEST_F(Summaries, AWaitThatSpansThemGoesWholeToItsWaker) {
  const Top top = Ask(By("waker"), {.type = TypeChoice::kBlocked});
  const auto backup = std::ranges::find(top.rows, "2 backup", &TopRow::name);
  ASSERT_NE(backup, top.rows.end());
  EXPECT_EQ(Duration(backup->total), (4 * kWindowsOfWait - 7) * kWindow);
}

TEST_F(Summaries, AreReadInPlaceOfBlocks) {
  range_ = {start_ + 10min, start_ + 20min};
  const auto answers = [&] { return std::pair(Figures(Ask(GroupKey::kFunction, {})), Figures(Ask(By("unit"), {}))); };
  const auto before = answers();
  for (const auto& block : Files("/history")) std::fstream(block).seekp(-8, std::ios::end).write("spoiled!", 8);
  EXPECT_EQ(answers(), before);
}

TEST_F(Summaries, OneThatIsDamagedOrMisplacedIsPassedOverAndMadeAgain) {
  range_.start = start_;
  const std::vector<std::string> before = Figures(Ask(GroupKey::kFunction, {}));
  const std::vector<std::filesystem::path> files = Files(kFolder);
  const std::string first = ReadText(files[0]);
  std::ofstream(files[0]) << first.substr(0, 100);
  for (size_t i = 1; i < files.size(); ++i) std::ofstream(files[i]) << first;
  const auto history = Must(history::History::Open(options_));
  EXPECT_EQ(Figures(Must(history->QueryTop({range_, {}}, {}))), before);
  for (int i = kWindows; i < kWindows + 10; ++i) history->Add(std::make_shared<Profile>(MakeWindow(i)), true);
  EXPECT_TRUE(WaitUntil([&] { return std::ranges::all_of(files, [](const auto& file) { return Exists(file); }); }));
  EXPECT_EQ(Figures(Must(history->QueryTop({range_, {}}, {}))), before);
}

TEST_F(Summaries, GoWithTheLastOfTheHistory) {
  for (const auto& block : Files("/history")) std::filesystem::remove(block);
  EXPECT_FALSE(Must(history::Archive::Open(history::ToArchiveOptions(options_)))->Summarize(4 * kMiB));
  EXPECT_THAT(Files(kFolder), testing::IsEmpty());
}

TEST_F(Summaries, GiveWayToHistoryWhenRoomIsShort) {
  size_t blocks = 0;
  for (const auto& block : Files("/history")) blocks += store::RoomOnDisk(std::filesystem::file_size(block));
  const size_t count = Files("/history").size();
  history::ArchiveOptions options = history::ToArchiveOptions(options_);
  options.limits.max_size = blocks / 4 * 5;
  const auto archive = Must(history::Archive::Open(options));
  while (archive->Summarize(4 * kMiB)) continue;
  size_t all = blocks;
  for (const auto& file : Files(kFolder)) all += std::filesystem::file_size(file);
  EXPECT_LE(all, options.limits.max_size);
  EXPECT_EQ(Files("/history").size(), count);
}

TEST_F(Summaries, SelectingAsBlocksAreReadGivesWhatSelectingAfterwardsDoes) {
  const auto history = Must(history::History::Open(options_));
  const TimeRange minute{start_, start_ + 1min};
  for (const Charge charge : {Charge::kTask, Charge::kCause}) {
    const Selection selection{.type = TypeChoice::kWall, .labels = {{"comm", {"db"}}}, .charge = charge};
    Ledger afterwards;
    const auto add = [&](const Profile& all, auto) -> Result<> {
      afterwards.Add(Must(Select(all, selection)));
      return {};
    };
    Must(Must(store::Store::Open(options_.directory, {}))->Read({.range = minute}, add));
    EXPECT_EQ(Ledger().Add(Must(history->Query({minute, selection}))).totals, afterwards.totals);
  }
}

}  // namespace
}  // namespace profd::test
