#include <gtest/gtest.h>

#include "tests/support/daemon.h"
#include "tests/support/files.h"
#include "tests/support/guest.h"

namespace profd::test {
namespace {

// A program that works in one function and rests in another, in turns and for ever.
struct Turns {
  Command command;
  std::string_view work;
  std::string_view rest;
};

std::vector<Turns> InEachLanguage() {
  return {
      {{"/usr/bin/java", "-cp", Workload("java"), "Turns"}, "Turns.work_", "Turns.rest_"},
      {{"/usr/bin/node", SourcePath("tests/workloads/node/turns.js")}, "turns.js:work_", "turns.js:rest_"},
      {{"/usr/bin/python3", "-S", SourcePath("tests/workloads/python/turns.py")}, "turns.py:work_", "turns.py:rest_"},
      {{FirstMatch("/usr/bin/php8.?"), "-n", SourcePath("tests/workloads/php/turns.php")}, "work_[j]", "rest_[j]"},
      {{FirstMatch("/usr/bin/ruby3.?"), "--disable-gems", SourcePath("tests/workloads/ruby/turns.rb")},
       "#work_",
       "#rest_"},
  };
}

using Languages = GuestTest;

TEST_F(Languages, FunctionsAreNamedRunningAndWaiting) {
  const Daemon daemon({.yaml = "limits:\n  cpu: off\n"});
  for (const Turns& turns : InEachLanguage()) {
    const Child program = daemon.cgroup().Start(turns.command);
    ASSERT_TRUE(program.WaitForOutput("ready")) << program.Err();
    for (const auto& [type, function] : {std::pair("cpu", turns.work), std::pair("blocked", turns.rest)}) {
      Folded profile;
      const auto named = [&, name = function](const FoldedStack& stack) {
        return stack.Mentions(name) && !stack.Truncated();
      };
      const Command own = {"--type", type, "--pid", std::to_string(program.pid())};
      ASSERT_TRUE(WaitUntil([&] { return (profile = daemon.Dump(own)).Sum(named) > 0; })) << function << profile;
    }
  }
}

}  // namespace
}  // namespace profd::test
