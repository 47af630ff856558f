#include <csignal>
#include <filesystem>
#include <random>

#include "profd/base/file.h"
#include "tests/unit/binaries/program_fixture.h"

namespace profd::test {
namespace {

using testing::HasSubstr;
using Files = WithProgram;

TEST_F(Files, EveryRunOfAProgramIsOneBinary) {
  const std::string program = Copy();
  Namer namer;
  const symbols::BinaryId first = namer.Open(program);
  EXPECT_EQ(namer.Open(program), first);
  EXPECT_EQ(namer.At(first, hidden()), "hidden");
  namer.Skip(std::chrono::minutes(1));
  EXPECT_EQ(namer.Open(program), first);
  EXPECT_FALSE(namer->FramesAt(first, hidden()).pending);
}

TEST_F(Files, OnlyANewOneKeepsTheCollectorAwake) {
  const std::string program = Copy();
  Namer namer;
  const auto wakes = [&] {
    namer->Flush();
    pollfd source{.fd = namer->fd(), .events = POLLIN};
    return poll(&source, 1, 300) == 1;
  };
  ASSERT_EQ(namer.At(namer.Open(program), hidden()), "hidden");
  const MonoTime later = MonoNow() + std::chrono::seconds(2);
  namer->Poll(later);
  namer.Open(program);
  EXPECT_FALSE(wakes());

  namer.Open(builds().renamed);
  for (int turn = 0; turn < 3; ++turn) {
    ASSERT_TRUE(wakes());
    namer->Poll(later);
  }
}

TEST_F(Files, OneRewrittenInPlaceGetsNewNames) {
  const std::string program = Copy();
  Namer namer;
  const symbols::BinaryId before = namer.Open(program);
  EXPECT_EQ(namer.At(before, hidden()), "hidden");
  LetFileTimesAdvance();
  OutputOf({"cp", "--preserve=timestamps", builds().renamed, program});
  EXPECT_EQ(namer.At(namer.Open(program), hidden()), "secret");
  EXPECT_EQ(namer.At(before, hidden()), "hidden");
  EXPECT_EQ(namer.At(before, exported()), Unnamed("program", exported()));
  EXPECT_THAT(namer->Report(before).problem, HasSubstr("overwritten"));
}

TEST_F(Files, OneChangedBeforeItCouldBeOpenedGivesNoNames) {
  for (const char* change : {"cp", "mv"}) {
    const std::string program = Copy();
    Namer namer;
    const symbols::MappedFile old = namer.PastMapping(program);
    LetFileTimesAdvance();
    OutputOf({change, Copy("new", builds().renamed), program});
    const symbols::BinaryId binary = namer->Open(old);
    EXPECT_EQ(namer.At(binary, hidden()), Unnamed("program", hidden())) << change;
    EXPECT_THAT(namer->Report(binary).problem, HasSubstr("replaced"));
    EXPECT_EQ(namer.At(namer.Open(program), hidden()), "secret") << change;
  }
}

TEST_F(Files, OneThatIsTouchedOrDeletedWhileOpenKeepsItsNames) {
  const std::string program = Copy();
  Namer namer;
  const symbols::BinaryId binary = namer.Open(program);
  ASSERT_EQ(namer.At(binary, exported()), "exported");
  LetFileTimesAdvance();
  OutputOf({"touch", program});
  unlink(program.c_str());
  EXPECT_EQ(namer.At(binary, hidden()), "hidden");
}

TEST_F(Files, OneThatShrinksCostsOnlyItsOwnNames) {
  const std::string program = Copy();
  Namer namer;
  const symbols::BinaryId binary = namer.Open(program);
  ASSERT_EQ(namer.At(binary, exported()), "exported");
  CheckCall(truncate(program.c_str(), 100), "truncate");
  EXPECT_EQ(namer.At(binary, hidden()), Unnamed("program", hidden()));
  EXPECT_EQ(namer.At(namer.Open(builds().original), hidden()), "hidden");
}

TEST_F(Files, BadOnesSayWhatIsWrong) {
  const std::string whole = ReadText(builds().original);
  Namer namer;
  const auto problem_of = [&](std::string_view name, std::string_view content) {
    const symbols::BinaryId binary = namer.Open(dir_.Write(name, content));
    EXPECT_THAT(namer.At(binary, hidden()), testing::StartsWith(std::string(name) + "+0x"));
    return namer->Report(binary).problem;
  };
  EXPECT_THAT(problem_of("empty", ""), HasSubstr("not a valid"));
  EXPECT_THAT(problem_of("script", "#!/bin/sh\n"), HasSubstr("not a valid"));
  EXPECT_THAT(problem_of("cut", whole.substr(0, whole.size() - 1000)), HasSubstr("cut short"));
  EXPECT_EQ(namer->Usage().restarts, 0);
}

TEST_F(Files, CorruptOnesCostOnlyTheirOwnNames) {
  const std::string whole = ReadText(builds().original);
  Namer namer({.lines = true});
  std::mt19937 random(1);
  for (int round = 0; round < 40; ++round) {
    std::string bytes = whole;
    for (int i = 0; i < 200; ++i) bytes[random() % bytes.size()] = static_cast<char>(random());
    const symbols::BinaryId binary = namer.Open(dir_.Write(fmt::format("corrupt{}", round), bytes));
    namer.Rule(binary, hidden());
    EXPECT_NE(namer.At(binary, hidden()), "");
  }
  EXPECT_THAT(namer.At(namer.Open(builds().original), hidden()), testing::StartsWith("hidden@nested.c:"));
}

TEST_F(Files, AKilledReaderIsReplacedAndNoNameIsLost) {
  Namer namer;
  const symbols::BinaryId binary = namer.Open(builds().original);
  ASSERT_EQ(namer.At(binary, exported()), "exported");
  ASSERT_TRUE(WaitUntil([] { return ReadersOf().size() == 2; }));
  const std::vector<pid_t> readers = ReadersOf();
  for (const pid_t reader : readers) kill(reader, SIGSTOP);
  ASSERT_TRUE(namer->FramesAt(binary, hidden()).pending);
  namer->Flush();
  for (const pid_t reader : readers) kill(reader, SIGKILL);
  EXPECT_EQ(namer.At(binary, hidden()), "hidden");
  EXPECT_EQ(namer->Usage().restarts, 2);
}

TEST_F(Files, AStuckReaderHoldsUpOneFileUntilItsDeadline) {
  Namer namer;
  const symbols::BinaryId stuck = namer.Open(Copy());
  ASSERT_NE(namer.Rule(stuck, exported()), nullptr);
  ASSERT_TRUE(WaitUntil([] { return ReadersOf().size() == 1; }));  // an earlier test's may still be dying
  kill(ReadersOf().at(0), SIGSTOP);
  ASSERT_TRUE(namer->RuleAt(stuck, hidden()).pending);
  namer->Flush();
  EXPECT_NE(namer.Rule(namer.Open(builds().renamed), hidden()), nullptr);
  EXPECT_TRUE(namer->RuleAt(stuck, hidden()).pending);

  namer.Skip(std::chrono::seconds(16));
  EXPECT_FALSE(namer->RuleAt(stuck, hidden()).pending);
  EXPECT_THAT(namer->Report(stuck).problem, HasSubstr("too long"));
  namer.Skip(std::chrono::minutes(2));
  EXPECT_NE(namer.Rule(stuck, hidden()), nullptr);
}

TEST_F(Files, IdlenessLeavesNoReaderAndNoOpenFile) {
  const std::string program = Copy();
  const auto is_open = [&] {
    std::error_code gone;
    return std::ranges::any_of(std::filesystem::directory_iterator("/proc/self/fd"),
                               [&](const auto& fd) { return std::filesystem::read_symlink(fd, gone) == program; });
  };
  Namer namer;
  const symbols::BinaryId binary = namer.Open(program);
  ASSERT_EQ(namer.At(binary, exported()), "exported");
  EXPECT_TRUE(is_open());
  EXPECT_GT(namer->Usage().memory_bytes, 0U);

  namer.Skip(std::chrono::seconds(30));
  EXPECT_TRUE(WaitUntil([&] { return !is_open() && ReadersOf().empty(); }));
  EXPECT_EQ(namer->Usage().memory_bytes, 0U);
  EXPECT_GT(namer->Usage().cpu, Duration());
  EXPECT_TRUE(namer->RuleAt(binary, hidden()).wants_mapping);
  EXPECT_EQ(namer.At(binary, hidden()), "hidden");
}

TEST_F(Files, AForgottenOneComesBackWhenItsMappingIsOffered) {
  Namer namer;
  const symbols::MappedFile mapping = namer.PastMapping(builds().original);
  const symbols::BinaryId binary = namer->Open(mapping);
  ASSERT_EQ(namer.At(binary, hidden()), "hidden");
  namer.Skip(std::chrono::seconds(3));
  const std::string long_name(2000, 'x');
  for (uint64_t inode = 1; inode <= 1000; ++inode) namer->Open({.inode = inode, .path = long_name});
  namer.Skip(std::chrono::seconds(3));
  EXPECT_LE(namer->MemoryBytes(), 4 * kMiB);

  ASSERT_TRUE(namer->RuleAt(binary, hidden()).wants_mapping);
  namer->Offer(binary, mapping);
  EXPECT_EQ(namer.At(binary, hidden()), "hidden");
}

}  // namespace
}  // namespace profd::test
