#include "tests/system/views/tmux.h"

#include "tests/support/net.h"
#include "tests/support/wait.h"

namespace profd::test {
namespace {

// $0 is the file for the command's pid.
constexpr const char* kTerminalScript = R"sh(
  trap : INT QUIT
  ulimit -c 0
  modes=$(stty -g)
  sh -c 'echo $$ >"$0"; exec "$@"' "$0" "$@"
  echo "exit $?"
  [ "$(stty -g)" = "$modes" ] && echo restored
  exec cat)sh";

std::string Squeezed(const std::string& screen) {
  std::string text;
  for (const char letter : screen) {
    const bool blank = letter == ' ' || letter == '|';
    if (!blank || !text.ends_with(' ')) text += blank ? ' ' : letter;
  }
  return text;
}

}  // namespace

Tmux::Tmux(const Command& command) : server_(Client({"-D"}), {.env = {"LC_ALL=C.UTF-8", "TZ=UTC", "NO_COLOR="}}) {
  if (!WaitUntil([&] { return SocketAnswers(dir_.Path("socket")); })) throw std::runtime_error(server_.Err());
  Run(Concat({"new-session", "-d", "-x", "80", "-y", "24", "sh", "-c", kTerminalScript, dir_.Path("pid")}, command));
}

Tmux::~Tmux() { RunCommand(Client({"kill-server"})); }

Command Tmux::Client(const Command& arguments) const {
  return Concat({"tmux", "-u", "-f", "/dev/null", "-S", dir_.Path("socket")}, arguments);
}

void Tmux::Resize(int columns, int rows) const {
  Run({"resize-window", "-x", std::to_string(columns), "-y", std::to_string(rows)});
}

std::string Tmux::Variable(const std::string& name) const {
  const std::string line = Run({"display-message", "-p", "#{" + name + "}"});
  return line.substr(0, line.size() - 1);
}

testing::AssertionResult Tmux::Shows(const std::string& text) const {
  if (WaitUntil([&] { return Squeezed(Screen()).find(text) != std::string::npos; })) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "the screen is:\n" << Screen();
}

}  // namespace profd::test
