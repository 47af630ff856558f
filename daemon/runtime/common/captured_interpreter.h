#pragma once

#include "daemon/runtime/common/interpreter.h"
#include "profd/abi/runtime/runs.h"

namespace profd::runtime {

// An interpreter of which BPF captures everything, so that the daemon never reads its memory. A frame's position is its
// line, and its code says whether it ends a run: the frames that one call of the evaluator is running.
class CapturedInterpreter : public Interpreter {
 public:
  CapturedInterpreter(Target target, const CaptureLayout& capture)
      : Interpreter(std::move(target), {}), capture_(capture) {}

  const CaptureLayout* Capture() const override { return &capture_; }
  // Describe gives the kind: kScript, or kUser for a function that is built into the language.
  void Ask(const unwind::CodePoint& point, const Ticket& ticket) override;

 protected:
  // Puts each run into its call of `evaluator`. If a whole walk shows none, all go where BPF has placed the last.
  void SpliceRuns(const unwind::UserSnapshot& snapshot, const Trailer& trailer, unwind::Walk& walk,
                  std::string_view evaluator);

 private:
  CaptureLayout capture_;
};

inline std::string_view BaseName(std::string_view path) { return path.substr(path.rfind('/') + 1); }

}  // namespace profd::runtime
