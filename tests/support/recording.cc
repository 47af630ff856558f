#include "tests/support/recording.h"

#include <stdexcept>

namespace profd::test {

Recording::Recording(const Command& command, const Command& options) {
  Command line = Concat({ProfctlPath(), "record", "-o", File()}, options);
  if (!command.empty()) line = Concat(Concat(line, {"--"}), command);
  outcome_ = RunCommand(line);
  if (!outcome_.ok()) {
    throw std::runtime_error("record ended with status " + std::to_string(outcome_.status) + ":\n" + outcome_.err);
  }
  truth_ = ParseTruth(outcome_.out);
}

Outcome Recording::Profctl(const Command& arguments) const {
  return RunCommand(Concat(Concat({ProfctlPath()}, arguments), {"--input", File()}));
}

Folded Recording::Dump(const Command& arguments) const {
  return ParseFolded(OutputOf(Concat({ProfctlPath(), "dump", "--format", "folded", "--input", File()}, arguments)));
}

}  // namespace profd::test
