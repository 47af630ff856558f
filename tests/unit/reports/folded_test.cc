#include "profd/format/folded.h"

#include <fcntl.h>
#include <gmock/gmock.h>

#include "profd/base/unique_fd.h"
#include "profd/format/gzip.h"
#include "profd/format/input.h"
#include "profd/format/table.h"
#include "profd/query/top.h"
#include "tests/support/files.h"
#include "tests/unit/reports/made_profile.h"

namespace profd::test {
namespace {

using testing::HasSubstr;

std::string Refolded(std::string_view text) {
  const auto profile = ReadProfile(text);
  return profile ? WriteFolded(*profile) : profile.error().message;
}

TEST(FoldedOutput, HasOneSortedLineForEachStackInMicroseconds) {
  MadeProfile profile;
  const TaskId first = profile.MakeTask({1, 1, "web", "accept"});
  const TaskId second = profile.MakeTask({1, 2, "web", "worker"});
  profile.Put(second, "main;serve;kernel!sys_write", 2, {.cpu = 0});
  profile.Put(first, "main;serve;kernel!sys_write", 3, {.cpu = 1});
  profile.Put(first, "[truncated: too deep];loop", 1);
  EXPECT_EQ(WriteFolded(profile), "web;[truncated: too deep];loop 1000\nweb;main;serve;sys_write_[k] 5000\n");
  EXPECT_EQ(WriteFolded(profile, {.threads = true, .count_samples = true}),
            "web;accept;[truncated: too deep];loop 1\n"
            "web;accept;main;serve;sys_write_[k] 1\n"
            "web;worker;main;serve;sys_write_[k] 1\n");
}

TEST(FoldedOutput, ShowsWakersLeafFirstAfterTheWait) {
  MadeProfile profile;
  profile.Put(profile.MakeTask({1, 1, "reader"}), "main;kernel!pipe_read", 4,
              {.type = SampleType::kBlocked,
               .waker = profile.MakeTask({2, 2, "writer"}),
               .waker_stack = profile.MakeStack("main;feed;kernel!pipe_write")});
  EXPECT_EQ(WriteFolded(profile), "reader;main;pipe_read_[k] 4000\n");
  const std::string text = WriteFolded(profile, {.wakers = true});
  EXPECT_EQ(text, "reader;main;pipe_read_[k];--;pipe_write_[k];feed;main;writer 4000\n");
  EXPECT_EQ(WriteFolded(*ReadFolded(text), {.wakers = true}), text);
}

TEST(FoldedOutput, MarksInlinedAndJitFramesAndGivesLinesOnRequest) {
  MadeProfile profile;
  Dictionary& names = profile.names;
  const std::vector<FrameId> frames = {
      names.Intern(
          Frame{.function = names.Intern("add"), .file = names.Intern("/src/a.h"), .line = 7, .inlined = true}),
      names.Intern(Frame{.function = names.Intern("script"), .kind = FrameKind::kJit})};
  profile.Add({.task = profile.MakeTask({1, 1, "node"}), .stack = names.InternStack(frames)}, {1, kMs});
  EXPECT_EQ(WriteFolded(profile), "node;script_[j];add_[i] 1000\n");
  EXPECT_EQ(WriteFolded(profile, {.lines = true}), "node;script_[j];add (a.h:7)_[i] 1000\n");
}

TEST(FoldedOutput, NamesCannotBreakALine) {
  MadeProfile profile;
  profile.Put(profile.MakeTask({1, 1, "a;b\n\033[2J", "Worker 12"}), "step 1.5", 1);
  EXPECT_EQ(WriteFolded(profile, {.threads = true}), "a:b\uFFFD\uFFFD[2J;Worker_12;step_1.5 1000\n");
}

TEST(FoldedInput, IsTheSameHoweverItWasSaved) {
  const std::string clean = "app;main;größe 12\napp;main;read_[k] 3\n";
  for (const std::string& text : std::vector<std::string>{
           clean,
           Gzip(clean),
           "\xef\xbb\xbf" + clean,
           "app;main;größe 12\r\n\r\napp;main;read_[k] 3",
           "app;main;größe 12\rapp;main;read_[k] 3\r",
           "# made on host 7\n\n  app;main;größe\t12  \napp;main;read_[k] 3.0\n\n",
           "app;main;read_[k] 1\napp;main;größe 12\napp;main;-;read_[k] 2\n",
       }) {
    EXPECT_EQ(Refolded(text), clean);
  }
}

TEST(FoldedInput, HasSamplesAndNotTime) {
  const auto profile = ReadProfile("<module> (app.py:9);work (app.py:3) 1500\n");
  ASSERT_TRUE(profile);
  const Top top = *ComputeTop(*profile);
  EXPECT_EQ(top.rows.at(0).name, "work (app.py:3)");
  EXPECT_EQ(top.rows.at(1).name, "<module> (app.py:9)");
  EXPECT_EQ(FormatValue(top.total, profile->info.measure), "1,500");
}

TEST(FoldedInput, CanBeSelectedByItsFirstName) {
  const auto profile = ReadProfile("nginx;main;a 5\nredis;main;b 7\n");
  EXPECT_EQ(WriteFolded(*Select(*profile, {.labels = {{"comm", {"redis"}}}})), "redis;main;b 7\n");
  EXPECT_EQ(ComputeTop(*profile, {By("process")})->rows.at(1).name, "nginx");
}

TEST(FoldedInput, ThatCannotBeReadNamesTheCause) {
  EXPECT_THAT(Refolded("a;b 1\r\n\r\na;c\r\n"), AllOf(HasSubstr("line 3"), HasSubstr("'a;c'")));
  EXPECT_THAT(Refolded("a;b 1.000\n"), HasSubstr("whole number"));
  EXPECT_THAT(Refolded("a;b -4\n"), HasSubstr("line 1"));
  EXPECT_THAT(Refolded("a 5000000000000000000\nb 5000000000000000000\n"), HasSubstr("add up"));
  EXPECT_THAT(Refolded("a;b 1 2\na;c 3 4\n"), HasSubstr("two values"));
  EXPECT_THAT(Refolded(std::string("\xff\xfe"
                                   "a\0",
                                   4)),
              HasSubstr("UTF-16"));
  EXPECT_THAT(Refolded("PERFILE2"), HasSubstr("perf script"));
  EXPECT_THAT(Refolded(""), HasSubstr("empty"));
  EXPECT_THAT(Refolded("\n\n"), HasSubstr("no stacks"));
}

TEST(FoldedInput, ALargeFileIsReadInPiecesAndWrittenInTheOrderOfItsText) {
  std::map<std::string, int> sums;
  std::string text;
  for (int line = 0; line < 60'000; ++line) {
    std::string stack = fmt::format("main;{}", std::array{"a", "a!", "a;b", "ab"}[line % 4]);
    if (line % 3 != 0) stack += fmt::format(";f{}", line % 1001);
    if (line == 30'000) stack += std::string(600'000, 'x');
    sums[stack] += line + 1;
    text += fmt::format("{} {}{}", stack, line + 1, line % 2 == 0 ? "\r\n" : "\n");
  }
  std::string expected;
  for (const auto& [stack, sum] : sums) expected += fmt::format("{} {}\n", stack, sum);
  const TempDir dir;
  const auto refolded = [&](const std::string& contents) {
    const UniqueFd file(open(dir.Write("input", contents).c_str(), O_RDONLY | O_CLOEXEC));
    const Result<Profile> profile = ReadProfileFrom(file.get(), "input");
    return profile ? WriteFolded(*profile) : profile.error().message;
  };
  EXPECT_TRUE(refolded(text.substr(0, text.size() - 1)) == expected);
  EXPECT_THAT(refolded(text + "no value\n"), HasSubstr("cannot read input: line 60001:"));
  EXPECT_THAT(refolded(text + std::string("a\0b 1\n", 6)), HasSubstr("neither pprof nor folded"));
}

TEST(Table, AlignsColumnsAndKeepsEscapesOffTheTerminal) {
  TextTable table({{"N"}, {"NAME", TextTable::Align::kLeft}, {"X"}});
  table.AddRow({"100", "größer", "1"});
  table.AddRow({"2", "\033[2J", "2"});
  EXPECT_EQ(table.Render(), "  N  NAME    X\n100  größer  1\n  2  \uFFFD[2J    2\n");
}

}  // namespace
}  // namespace profd::test
