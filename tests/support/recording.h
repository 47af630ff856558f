#pragma once

#include <string>

#include "tests/support/files.h"
#include "tests/support/folded.h"
#include "tests/support/process.h"
#include "tests/support/truth.h"

namespace profd::test {

// Runs `profctl record OPTIONS... -o FILE -- COMMAND...` to its end, and throws unless it succeeds.
// With no command, the options say what to record: {"-p", pid, "-d", "1s"}.
class Recording {
 public:
  explicit Recording(const Command& command, const Command& options = {});

  std::string File() const { return dir_.Path("recording.pb.gz"); }
  const Outcome& outcome() const { return outcome_; }
  // What the command printed about itself.
  const Truth& truth() const { return truth_; }

  // profctl ARGUMENTS... --input FILE
  Outcome Profctl(const Command& arguments) const;
  // profctl dump --format folded ARGUMENTS... --input FILE, which must succeed.
  Folded Dump(const Command& arguments = {}) const;

 private:
  TempDir dir_;
  Outcome outcome_;
  Truth truth_;
};

}  // namespace profd::test
