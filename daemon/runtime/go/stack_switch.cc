#include "daemon/runtime/go/stack_switch.h"

#include <utility>

#include "daemon/unwind/cfi_step.h"

namespace profd::runtime::go {
namespace {

bool IsSwitch(const elf::UnwindRule* rule) {
  return rule != nullptr && rule->kind == elf::UnwindRule::Kind::kStackSwitch;
}
bool IsGo(const elf::UnwindRule* rule) {
  return IsSwitch(rule) || (rule != nullptr && rule->kind == elf::UnwindRule::Kind::kManaged);
}

// Whether these are the registers of a Go function, whose size must agree with its frame pointer.
bool IsGoFrame(unwind::WalkInProgress& walk, const unwind::FrameRegisters& registers) {
  const elf::UnwindRule* rule = walk.CodeAt(registers.pc() - 1).rule;
  if (!IsGo(rule)) return false;
  const int64_t record =
      arch::kHasLinkRegister ? -int64_t{unwind::kWordSize} : rule->cfa_offset - int64_t{unwind::kFrameRecordSize};
  return registers.Get(arch::kFramePointer) == registers.sp() + record;
}

// Where the frame record is at the bottom of its frame, the frame pointer says where the stack pointer was before the
// switch. Some switches give it an unrelated value, so the caller must be a Go function, or else the assembly through
// which C calls back; and that calls only one switch, whose frame is larger than theirs.
bool StepFromOwnFrame(unwind::WalkInProgress& walk, const elf::UnwindRule& rule) {
  unwind::FrameRegisters caller = walk.registers();
  caller.Set(arch::kStackPointer, caller.Get(arch::kFramePointer).value_or(0) + unwind::kWordSize);
  if (unwind::StepByRule(rule, walk.memory(), caller) != unwind::StepResult::kCaller) return false;
  const bool called_back = rule.cfa_offset > arch::kStackAlignment && IsGo(walk.CodeAt(caller.pc() - 1).rule);
  if (!called_back && !IsGoFrame(walk, caller)) return false;
  walk.registers() = caller;
  return true;
}

// Goes on from what the runtime saved, which it keeps right even while it moves the goroutine's stack.
bool ResumeGoroutine(unwind::WalkInProgress& walk, unwind::Cut if_none) {
  const unwind::SavedFrame saved = std::exchange(walk.saved_frame(), {});
  if (saved.sp == 0) return walk.End(if_none);
  const elf::UnwindRule* rule = walk.CodeAt(saved.pc).rule;
  if (!IsGo(rule)) return walk.End(walk.OffTheCopy());
  walk.registers().KeepOnly(saved.pc, saved.sp, saved.bp);
  if (arch::kHasLinkRegister) walk.registers().Set(arch::kReturnColumn, saved.link_register);
  // systemstack_switch stands in for the frame that we have just recorded.
  return !IsSwitch(rule) || walk.Follow(*rule, /*must_move=*/true);
}

}  // namespace

std::optional<bool> StackSwitches::Step(unwind::WalkInProgress& walk, const unwind::Code& code, bool /*interrupted*/) {
  if (!IsSwitch(code.rule)) return std::nullopt;
  unwind::FrameRegisters unswitched = walk.registers();
  const unwind::StepResult result = unwind::StepByRule(*code.rule, walk.memory(), unswitched);
  // Once morestack has let go of a preempted goroutine, it is the root of the scheduler.
  if (result == unwind::StepResult::kOutermost) return ResumeGoroutine(walk, unwind::Cut::kNone);
  const bool stepped = result == unwind::StepResult::kCaller;
  // cgocallback keeps, in place of a return address, where the Go code that called C left off.
  const bool left_off = stepped && IsSwitch(walk.CodeAt(unswitched.pc()).rule);
  if (stepped && !(arch::kHasLinkRegister && left_off) && IsGoFrame(walk, unswitched)) {
    walk.registers() = unswitched;
    return true;
  }
  walk.LeaveFirstStack();
  if (left_off && walk.saved_frame().sp == 0) walk.saved_frame() = {.sp = unswitched.sp(), .pc = unswitched.pc()};
  if (arch::kHasLinkRegister) return StepFromOwnFrame(walk, *code.rule) || ResumeGoroutine(walk, walk.OffTheCopy());
  // Where the function has no frame, as most had not before Go 1.21, the frame pointer skips its caller.
  const uint64_t frame = walk.registers().Get(arch::kFramePointer).value_or(0);
  const bool framed =
      unwind::SavesFramePointer(*code.rule) || walk.memory().OneRangeHolds(walk.registers().sp(), frame);
  return (framed && walk.StepByFramePointer()) || ResumeGoroutine(walk, walk.OffTheCopy());
}

}  // namespace profd::runtime::go
