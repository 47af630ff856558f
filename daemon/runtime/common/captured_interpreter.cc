#include "daemon/runtime/common/captured_interpreter.h"

#include <algorithm>

namespace profd::runtime {

void CapturedInterpreter::Ask(const unwind::CodePoint& point, const Ticket& ticket) {
  const FunctionName* function = target().host.names().Find(point.offset);
  if (function == nullptr) return;
  unwind::RuntimeFrame frame = Describe(*function);
  if (target().host.lines() && point.runtime && frame.kind == FrameKind::kScript) {
    frame.file = function->file;
    frame.line = point.runtime->position;
  } else {
    frame.start_line = 0;
  }
  target().host.Answer(ticket, {&frame, 1});
}

void CapturedInterpreter::SpliceRuns(const unwind::UserSnapshot& snapshot, const Trailer& trailer, unwind::Walk& walk,
                                     std::string_view evaluator) {
  constexpr uint32_t kMaxLine = 1U << 24;
  constexpr uint32_t kBeyondTheWalk = INT32_MAX;
  if (trailer.frames.empty()) return;
  const bool cut = walk.cut != unwind::Cut::kNone;
  const bool inside = std::ranges::count(walk.frames, target().module.binary, &unwind::CodePoint::binary) != 0;
  if (!cut && !inside && !snapshot.of_holder) return;
  static thread_local std::vector<AbiScriptFrame> frames;
  frames.assign(trailer.frames.begin(), trailer.frames.end());
  frames.back().code = kAbiEndsRun;
  const std::vector<size_t> calls = CallsOf(evaluator, walk);
  // The innermost run may have no call yet, or the innermost call no run any more. Only a whole stack shows that.
  const ptrdiff_t runs = std::ranges::count(frames, uint64_t{kAbiEndsRun}, &AbiScriptFrame::code);
  ptrdiff_t call = cut || trailer.more_frames ? 0 : std::ssize(calls) - runs;
  for (AbiScriptFrame& frame : frames) {
    if (frame.position >= kMaxLine) frame.position = 0;
    if ((calls.empty() && !cut) || frame.code != kAbiEndsRun) continue;
    frame.stack_offset = kBeyondTheWalk;
    if (call < std::ssize(calls)) {
      const uint64_t sp = walk.frames[calls[std::max<ptrdiff_t>(call++, 0)]].sp;
      frame.stack_offset = std::clamp<uint64_t>(sp - snapshot.registers[kAbiStackPointer], 1, kBeyondTheWalk);
    }
  }
  SpliceFrames(snapshot, {.frames = frames, .more_frames = trailer.more_frames}, walk);
}

}  // namespace profd::runtime
