#pragma once

#include <gtest/gtest.h>

#include <optional>
#include <string>

#include "tests/support/files.h"
#include "tests/support/process.h"

namespace profd::test {

// A command in a real terminal of 80 by 24, under a tmux server of its own. When the command ends, the terminal shows
// "exit N", and then "restored" if its modes are as they were.
class Tmux {
 public:
  explicit Tmux(const Command& command);
  Tmux(const Tmux&) = delete;
  Tmux& operator=(const Tmux&) = delete;
  ~Tmux();

  // By tmux's names, such as Enter, Down or C-c. Other words are typed.
  void Press(const Command& keys) const { Run(Concat({"send-keys"}, keys)); }
  void Resize(int columns, int rows) const;
  pid_t CommandPid() const { return std::stoi(ReadText(dir_.Path("pid"))); }

  std::string Screen() const { return Run({"capture-pane", "-p"}); }
  std::string ScreenWithColours() const { return Run({"capture-pane", "-p", "-e"}); }
  // One of tmux's variables, such as "alternate_on".
  std::string Variable(const std::string& name) const;
  // Waits for text, in which one space stands for any run of spaces and of the bars' "|".
  testing::AssertionResult Shows(const std::string& text) const;

 private:
  Command Client(const Command& arguments) const;
  std::string Run(const Command& arguments) const { return OutputOf(Client(arguments)); }

  TempDir dir_;
  Child server_;
};

}  // namespace profd::test
