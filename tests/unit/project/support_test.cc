#include <gtest/gtest.h>

#include <csignal>

#include "tests/support/files.h"
#include "tests/support/folded.h"
#include "tests/support/process.h"
#include "tests/support/truth.h"

namespace profd::test {
namespace {

TEST(TestSupport, CapturesBothStreamsAndTheStatus) {
  const Outcome outcome =
      RunCommand({"sh", "-c", "cat; echo $WORD >&2; exit 3"}, {.input = "in", .env = {"WORD=problem"}});
  EXPECT_EQ(outcome.out, "in");
  EXPECT_EQ(outcome.err, "problem\n");
  EXPECT_EQ(outcome.status, 3);
}

TEST(TestSupport, NoNameLeadsOutOfATemporaryFolder) {
  const TempDir dir;
  const TempDir other;
  EXPECT_THROW(dir.Write(other.Path("file"), ""), std::invalid_argument);
  EXPECT_THROW(dir.Write("../.." + other.Path("file"), ""), std::invalid_argument);
  EXPECT_FALSE(Exists(other.Path("file")));
  EXPECT_EQ(dir.Path(""), dir.path() + "/");
}

TEST(TestSupport, EndsAChildThatGoesOutOfScope) {
  pid_t pid = 0;
  {
    const Child child({"cat"}, {.interactive = true});
    child.Send("ready");
    ASSERT_TRUE(child.WaitForOutput("ready"));
    pid = child.pid();
  }
  EXPECT_NE(kill(pid, 0), 0);
}

TEST(TestSupport, SumsFoldedStacksByPath) {
  const Folded folded = ParseFolded("a;main;f(int, int);g 30\na;main;g 12\nb;g;main 5\n");
  EXPECT_EQ(folded.Under("f(int, int)"), 30);
  EXPECT_EQ(folded.UnderPath({"main", "g"}), 42);
  EXPECT_EQ(folded.OfProcess("b").Total(), 5);
  EXPECT_ANY_THROW(ParseFolded("a;main 1x\n"));
}

TEST(TestSupport, AddsUpRepeatedTruthLines) {
  EXPECT_EQ(ParseTruth("leaf 3\nready\nleaf 4\nother 1\n"), (Truth{{"leaf", 7}, {"other", 1}}));
}

}  // namespace
}  // namespace profd::test
