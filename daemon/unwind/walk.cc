#include "daemon/unwind/walk.h"

#include "daemon/unwind/cfi_step.h"

namespace profd {
namespace {

constexpr uint8_t kRcx = 2;
constexpr uint64_t kSyscallLength = 2;
constexpr uint64_t kFrameRecordSize = 2 * kWordSize;  // the caller's frame pointer, then the return address

bool SavesFramePointer(const UnwindRule& rule) {
  return std::ranges::count(rule.registers, kFramePointer, &RegisterRule::target) > 0;
}

bool IsGo(const UnwindRule* rule) {
  return rule != nullptr && (rule->kind == UnwindRule::Kind::kGo || rule->kind == UnwindRule::Kind::kGoStackSwitch);
}

class Walker {
 public:
  Walker(const UserSnapshot& snapshot, CodeSource& source, Walk& walk)
      : snapshot_(snapshot), source_(source), walk_(walk), memory_(snapshot), registers_(snapshot.registers) {}

  void Run() {
    walk_.frames.clear();
    // A system call may be its function's last instruction. To restart one, the kernel moves rip back onto it.
    const bool after_syscall = snapshot_.in_syscall && registers_.Get(kRcx) != registers_.pc() + kSyscallLength;
    uint64_t address = registers_.pc() - (after_syscall ? 1 : 0);
    // A call may be too, if it never returns.
    while (Visit(address)) address = registers_.pc() - (interrupted_ ? 0 : 1);
    walk_.stack_pointer = registers_.sp();
    if (awaited_) {
      walk_.cut = Cut::kWaiting;
      walk_.awaited = *awaited_;
    }
    // Only reaching the entry bears out a guess.
    if (walk_.cut != Cut::kNone && frames_before_guess_) {
      walk_.frames.resize(*frames_before_guess_);
      if (walk_.cut == Cut::kBadFrame) walk_.cut = Cut::kNoUnwindData;
    }
  }

 private:
  // The functions that step return false when the walk is over.
  bool End(Cut cut) {
    walk_.cut = cut;
    return false;
  }

  Code CodeAt(uint64_t address) {
    const Code code = source_.At(address);
    if (code.pending && !awaited_) awaited_ = address;
    return code;
  }

  Code CodeOfCall(std::optional<uint64_t> return_address) {
    return return_address ? CodeAt(*return_address - 1) : Code{};
  }

  Cut OffTheCopy() const {
    switch (snapshot_.end) {
      case CopyEnd::kCap:
        return Cut::kCap;
      case CopyEnd::kRingFull:
        return Cut::kRingFull;
      case CopyEnd::kUnknownTop:
        return Cut::kUnknownTop;
      case CopyEnd::kStackTop:
        break;
    }
    if (snapshot_.has_holes) return Cut::kNotResident;
    return left_first_stack_ ? Cut::kUnknownTop : Cut::kBadFrame;
  }

  bool Visit(uint64_t address) {
    const Code code = CodeAt(address);
    if (code.kind == Code::Kind::kUnmapped) {
      if (walk_.frames.empty()) return End(Cut::kUnmapped);
      return End(registers_.pc() == 0 && snapshot_.has_holes ? Cut::kNotResident : Cut::kBadFrame);
    }
    if (walk_.frames.size() == kMaxFrames) return End(Cut::kTooDeep);
    walk_.frames.push_back(code.point);
    if (awaited_) return End(Cut::kWaiting);
    const bool interrupted = std::exchange(interrupted_, false);
    if (code.rule == nullptr) return StepWithoutRule(code, interrupted);
    switch (code.rule->kind) {
      case UnwindRule::Kind::kOutermost:
        return End(Cut::kNone);
      case UnwindRule::Kind::kSignalFrame:
        // Nothing called this code: the kernel made the handler return to its first byte.
        walk_.frames.back().offset += address == registers_.pc() ? 0 : 1;
        interrupted_ = left_first_stack_ = true;
        return Follow(*code.rule, /*must_move=*/false);
      case UnwindRule::Kind::kGoStackSwitch:
        return StepOverGoSwitch(*code.rule);
      case UnwindRule::Kind::kNormal:
      case UnwindRule::Kind::kGo:
        break;
    }
    // vfork holds its return address in a register, and longjmp is on its way elsewhere.
    return Follow(*code.rule, /*must_move=*/!interrupted);
  }

  bool Follow(const UnwindRule& rule, bool must_move) {
    const uint64_t sp = registers_.sp();
    switch (StepByRule(rule, memory_, registers_)) {
      case StepResult::kOutermost:
        return End(Cut::kNone);
      case StepResult::kOffTheCopy:
        return End(OffTheCopy());
      case StepResult::kLostRegister:
        return End(snapshot_.end == CopyEnd::kStackTop ? Cut::kNoUnwindData : OffTheCopy());
      case StepResult::kCaller:
        break;
    }
    // The stack pointer may also fall, where a function has called onto another stack.
    return must_move && registers_.sp() == sp ? End(Cut::kBadFrame) : true;
  }

  bool StepByFramePointer() {
    const std::optional<uint64_t> frame = registers_.Get(kFramePointer);
    if (!frame || *frame % kWordSize != 0) return false;
    const std::optional<uint64_t> return_address = memory_.Word(*frame + kWordSize);
    if (CodeOfCall(return_address).kind == Code::Kind::kUnmapped) return false;
    registers_.KeepOnly(*return_address, *frame + kFrameRecordSize, memory_.Word(*frame));
    return true;
  }

  // In a prologue, an epilogue or a stub with no frame, rbp is the caller's, and following it would skip the caller.
  // The sign is a copy of rbp under a return address: just pushed, just popped, or left by the caller's last call.
  bool StepFromUnframedCode() {
    const std::optional<uint64_t> frame = registers_.Get(kFramePointer);
    for (const uint64_t record : {registers_.sp(), registers_.sp() - kWordSize}) {
      if (!frame || memory_.Word(record) != frame) continue;
      const std::optional<uint64_t> return_address = memory_.Word(record + kWordSize);
      if (!return_address || CodeOfCall(return_address).kind == Code::Kind::kUnmapped) continue;
      registers_.KeepOnly(*return_address, record + kFrameRecordSize, frame);
      return true;
    }
    return false;
  }

  bool StepWithoutRule(const Code& code, bool interrupted) {
    if (StepOverSignalContext(memory_, registers_)) {
      walk_.frames.back().offset += interrupted ? 0 : 1;
      interrupted_ = left_first_stack_ = true;
      return true;
    }
    const uint64_t sp = registers_.sp();
    const uint64_t frame = registers_.Get(kFramePointer).value_or(0);
    const bool generated = code.kind == Code::Kind::kGenerated;
    // A JIT's own stubs in a file are as strict about frame pointers as the code that it makes.
    const bool jit = generated || source_.HasGeneratedCode();
    if (jit && interrupted && StepFromUnframedCode()) return true;
    if (frame >= sp && (jit || !MayBeCallersFrame(frame)) && StepByFramePointer()) return true;
    constexpr uint64_t kPlausibleFrameSize = 1 << 20;
    const bool past_the_copy = frame >= sp && frame - sp < kPlausibleFrameSize && !memory_.Word(frame + kWordSize);
    if (past_the_copy && snapshot_.end != CopyEnd::kStackTop) return End(OffTheCopy());
    return End(generated ? Cut::kNoFramePointer : Cut::kNoUnwindData);
  }

  // If this function left rbp alone, following it would silently skip callers. Then the function that set it is among
  // them, and a return address into that one lies below the frame.
  bool MayBeCallersFrame(uint64_t frame) {
    if (!memory_.Word(frame)) return false;
    for (uint64_t slot = registers_.sp() | kWordSize; slot < frame && !awaited_; slot += kFrameRecordSize) {
      const std::optional<uint64_t> word = memory_.Word(slot);
      if (!word) break;
      const UnwindRule* rule = CodeOfCall(word).rule;
      if (rule != nullptr && rule->cfa_register == kFramePointer) return true;
    }
    return false;
  }

  // Whether these are the registers of a Go function, whose size must agree with its frame pointer.
  bool IsGoFrame(const FrameRegisters& registers) {
    const UnwindRule* rule = CodeOfCall(registers.pc()).rule;
    return IsGo(rule) && registers.Get(kFramePointer) == registers.sp() + rule->cfa_offset - kFrameRecordSize;
  }

  bool StepOverGoSwitch(const UnwindRule& rule) {
    FrameRegisters unswitched = registers_;
    const bool stepped = StepByRule(rule, memory_, unswitched) == StepResult::kCaller;
    if (stepped && IsGoFrame(unswitched)) {
      registers_ = unswitched;
      return true;
    }
    left_first_stack_ = true;
    // Before Go 1.21 these functions have no frame, so rbp leads past their caller, whose address the runtime saved.
    const uint64_t saved_sp = snapshot_.goroutine.sp;
    if (const auto return_address = memory_.Word(saved_sp); return_address && !SavesFramePointer(rule)) {
      FrameRegisters caller = registers_;
      caller.KeepOnly(*return_address, saved_sp + kWordSize, registers_.Get(kFramePointer));
      if (IsGoFrame(caller)) {
        registers_ = caller;
        return true;
      }
    }
    if (StepByFramePointer()) return true;
    // cgocallback lays out its frame on the goroutine's stack as if the Go code that called C had called it.
    if (!stepped || !SavesFramePointer(rule) || !IsGo(CodeOfCall(unswitched.pc()).rule)) return End(OffTheCopy());
    if (!frames_before_guess_) frames_before_guess_ = walk_.frames.size();
    registers_ = unswitched;
    return true;
  }

  const UserSnapshot& snapshot_;
  CodeSource& source_;
  Walk& walk_;
  StackMemory memory_;
  FrameRegisters registers_;
  bool interrupted_ = true;  // the frame was stopped at any instruction, not at a call
  bool left_first_stack_ = false;
  std::optional<uint64_t> awaited_;
  std::optional<size_t> frames_before_guess_;
};

}  // namespace

void WalkStack(const UserSnapshot& snapshot, CodeSource& source, Walk& walk) { Walker(snapshot, source, walk).Run(); }

}  // namespace profd
