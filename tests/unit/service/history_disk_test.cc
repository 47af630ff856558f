// The history on a disk that is shared, full, damaged or emptied.

#include <gmock/gmock.h>

#include <boost/crc.hpp>
#include <filesystem>
#include <fstream>

#include "profd/base/calendar.h"
#include "tests/support/wait.h"
#include "tests/unit/service/history_fixture.h"

namespace profd::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST_F(HistoryTest, OnlyTheDaemonCanReadIt) {
  using std::filesystem::perms;
  EXPECT_EQ(std::filesystem::status(options_.directory).permissions(), perms::owner_all);
  Collect(1);
  history_.reset();
  EXPECT_EQ(std::filesystem::status(StorePath()).permissions(), perms::owner_all);
  EXPECT_EQ(std::filesystem::status(FirstBlock()).permissions(), perms::owner_read | perms::owner_write);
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

}  // namespace
}  // namespace profd::test
