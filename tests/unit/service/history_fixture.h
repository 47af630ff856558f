#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <functional>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "daemon/history/history.h"
#include "tests/support/files.h"
#include "tests/support/wait.h"
#include "tests/unit/service/windows.h"

namespace profd::test {

inline constexpr TimeRange kAllTime{WallTime(), WallTime::max()};
inline const Selection kEverything{.type = TypeChoice::kWall, .include_idle = true};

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

}  // namespace profd::test
