#include "daemon/unwind/walk.h"

#include <unistd.h>

#include "daemon/unwind/cfi_step.h"
#include "daemon/unwind/stepper.h"

namespace profd::unwind {
namespace {

constexpr uint64_t kPlausibleFrameSize = 1 << 20;
constexpr size_t kFramesOfAProbe = 2;  // the probed function and its caller

// How far above its stack pointer a function has its frame record, if its rule counts from the one and saves the other.
std::optional<int64_t> PlaceOfRecord(const elf::UnwindRule& rule) {
  const auto offset_of = [&](uint8_t target) {
    const auto saved = std::ranges::find(rule.registers, target, &elf::RegisterRule::target);
    return saved != rule.registers.end() && saved->kind == elf::RegisterRule::Kind::kAtCfaOffset ? saved->offset : 0;
  };
  const int64_t record = offset_of(arch::kFramePointer);
  if (record == 0 || offset_of(arch::kProgramCounter) != record + int64_t{kWordSize}) return std::nullopt;
  return rule.cfa_offset + record;
}

// Whether the function that `slot` returns to may be the one that made `frame`.
bool MayOwnFrame(const elf::UnwindRule& rule, uint64_t slot, uint64_t frame) {
  if (rule.cfa_register == arch::kFramePointer) return true;
  if (arch::kHasLinkRegister) return SavesFramePointer(rule);  // as `slot` may be anywhere in the callee's frame
  // A runtime's rules and those worked out from instructions count from the stack pointer in any case.
  return SavesFramePointer(rule) && slot + kWordSize + rule.cfa_offset == frame + kFrameRecordSize;
}

class Walker final : public WalkInProgress {
 public:
  Walker(const UserSnapshot& snapshot, CodeSource& source, Stepper* stepper, Walk& walk)
      : snapshot_(snapshot),
        source_(source),
        stepper_(stepper),
        walk_(walk),
        memory_(snapshot),
        registers_(snapshot.registers) {}

  void Run() {
    walk_.frames.clear();
    uint64_t address = LeafAddress(snapshot_);
    // A call that never returns may be its function's last instruction.
    while (Visit(address)) address = registers_.pc() - (interrupted_ ? 0 : 1);
    walk_.stack_pointer = registers_.sp();
    if (awaited_) {
      walk_.cut = Cut::kWaiting;
      walk_.awaited = *awaited_;
    }
  }

 private:
  const UserSnapshot& snapshot() const override { return snapshot_; }
  StackMemory& memory() override { return memory_; }
  FrameRegisters& registers() override { return registers_; }
  SavedFrame& saved_frame() override { return saved_frame_; }
  std::vector<CodePoint>& frames() override { return walk_.frames; }
  void LeaveFirstStack() override { left_first_stack_ = true; }

  bool Wait() override {
    if (!awaited_) awaited_ = registers_.pc();
    return End(Cut::kWaiting);
  }

  bool End(Cut cut) override {
    walk_.cut = cut;
    return false;
  }

  Code CodeAt(uint64_t address) override {
    const Code code = source_.At(address);
    if (code.pending && !awaited_) awaited_ = address;
    return code;
  }

  Code CodeOfCall(std::optional<uint64_t> return_address) {
    return return_address ? CodeAt(*return_address - 1) : Code{};
  }

  Cut OffTheCopy() const override {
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
    return left_first_stack_ ? Cut::kUnknownTop : Cut::kBadFrame;
  }

  // Why the copy lacks the word at `missed`, which `rule` wants for the frame at `sp`.
  Cut WhyMissing(const elf::UnwindRule& rule, uint64_t sp, uint64_t missed) const {
    constexpr int64_t kLowestAddress = 64 << 10;
    constexpr uint64_t kLargestStack = 128 << 20;
    const auto is_above = [&](const StackRange& range) {
      return range.address > missed && range.address - sp < kLargestStack;
    };
    const bool in_gap =
        missed >= sp && snapshot_.end != CopyEnd::kUnknownTop && std::ranges::any_of(snapshot_.ranges, is_above);
    if (in_gap) return snapshot_.end == CopyEnd::kStackTop ? Cut::kNotResident : OffTheCopy();
    const bool same_stack = (rule.cfa_expression.empty() && rule.cfa_register == arch::kStackPointer) ||
                            (snapshot_.end != CopyEnd::kStackTop && missed - sp < kPlausibleFrameSize);
    if (same_stack) return OffTheCopy();
    return missed % kWordSize == 0 && static_cast<int64_t>(missed) >= kLowestAddress ? Cut::kOtherStack
                                                                                     : Cut::kBadFrame;
  }

  // Pages that were not resident are copied as zeros, in blocks of this size at the least.
  bool IsHole(uint64_t address) {
    constexpr uint64_t kBlockSize = 512;
    const uint64_t block = address - address % kBlockSize;
    for (uint64_t at = block; at - block < kBlockSize; at += kWordSize) {
      if (memory_.Word(at).value_or(0) != 0) return false;
    }
    return snapshot_.has_holes;
  }

  // musl's entry clears the link register and jumps, which leaves the stack pointer where exec put it.
  bool IsAtArgumentCount() {
    constexpr uint64_t kMostArguments = 1 << 20, kCopiedPastTop = 1024;
    return snapshot_.end == CopyEnd::kStackTop && memory_.Word(registers_.sp()).value_or(0) - 1 < kMostArguments &&
           !memory_.Word(registers_.sp() + kCopiedPastTop);
  }

  Cut WhyUnmapped() {
    if (walk_.frames.empty()) return Cut::kUnmapped;
    if (registers_.pc() != 0) return Cut::kBadFrame;
    if (snapshot_.end == CopyEnd::kUnknownTop) return Cut::kUnknownTop;  // how many a fiber starts
    if (IsHole(registers_.sp() - kWordSize)) return Cut::kNotResident;
    return arch::kHasLinkRegister && IsAtArgumentCount() ? Cut::kNone : Cut::kBadFrame;
  }

  // A probed function has returned to the kernel's code, which is about to go on to the real caller.
  bool LeaveProbePage() {
    const uint64_t offset = registers_.pc() - snapshot_.probe_page;
    uint64_t sp = registers_.sp();
    std::optional<uint64_t> caller = memory_.ProbedReturn(sp);
    if (!caller) {
      sp += arch::PushedByReturnProbe(offset);
      caller = memory_.ProbedReturn(sp);
    }
    if (!caller && offset >= arch::kReturnProbeHandledAt && sp != registers_.sp())
      caller = memory_.Word(sp - kWordSize);
    if (!std::exchange(interrupted_, false) || CodeOfCall(caller).kind == Code::Kind::kUnmapped)
      return End(Cut::kInProbe);
    registers_.Set(arch::kProgramCounter, caller);
    registers_.Set(arch::kStackPointer, sp);
    return true;
  }

  // Where calls push nothing, a frame with no rule can reach any distance above its record, so its caller's stack
  // pointer has to come from that one's own record. Generated code has its record at the top. False if it stays
  // unknown.
  bool SettleStackPointer(const elf::UnwindRule* rule) {
    const std::optional<Code::Kind> callee = std::exchange(callee_without_rule_, std::nullopt);
    if (!callee || rule == nullptr || rule->kind == elf::UnwindRule::Kind::kOutermost ||
        rule->kind == elf::UnwindRule::Kind::kStackSwitch || rule->cfa_register != arch::kStackPointer) {
      return true;
    }
    const uint64_t frame = registers_.Get(arch::kFramePointer).value_or(0);
    const std::optional<int64_t> record = rule->cfa_expression.empty() ? PlaceOfRecord(*rule) : std::nullopt;
    if (!record || frame - *record - registers_.sp() >= kPlausibleFrameSize)
      return callee == Code::Kind::kGenerated || rule->kind == elf::UnwindRule::Kind::kSignalFrame;
    registers_.Set(arch::kStackPointer, frame - *record);
    return true;
  }

  bool Visit(uint64_t address) {
    if (snapshot_.probe_page != 0 && registers_.pc() - snapshot_.probe_page < static_cast<uint64_t>(getpagesize())) {
      return LeaveProbePage();
    }
    const Code code = CodeAt(address);
    if (code.kind == Code::Kind::kUnmapped) return End(WhyUnmapped());
    if (walk_.frames.size() >= kMaxFrames) return End(Cut::kTooDeep);
    const bool placed = !arch::kHasLinkRegister || SettleStackPointer(code.rule);
    walk_.frames.emplace_back(code.point).sp = registers_.sp();
    if (arch::kHasLinkRegister && std::exchange(from_link_register_, false)) --walk_.frames.back().offset;
    if (awaited_) return End(Cut::kWaiting);
    if (!placed) return End(Cut::kNoUnwindData);
    const bool interrupted = std::exchange(interrupted_, false);
    if (stepper_ != nullptr && (code.rule == nullptr || code.rule->kind == elf::UnwindRule::Kind::kStackSwitch)) {
      if (const std::optional<bool> goes_on = stepper_->Step(*this, code, interrupted)) return *goes_on;
    }
    if (code.rule == nullptr) return StepWithoutRule(code, interrupted);
    switch (code.rule->kind) {
      case elf::UnwindRule::Kind::kOutermost:
        return End(Cut::kNone);
      case elf::UnwindRule::Kind::kSignalFrame:
        // Nothing called this code: the kernel made the handler return to its first byte.
        walk_.frames.back().offset += address == registers_.pc() ? 0 : 1;
        interrupted_ = left_first_stack_ = true;
        return Follow(*code.rule, /*must_move=*/false);
      case elf::UnwindRule::Kind::kStackSwitch:
      case elf::UnwindRule::Kind::kNormal:
      case elf::UnwindRule::Kind::kManaged:
        break;
    }
    // vfork holds its return address in a register, and longjmp is on its way elsewhere.
    return Follow(*code.rule, /*must_move=*/!interrupted);
  }

  bool Follow(const elf::UnwindRule& rule, bool must_move) override {
    const uint64_t sp = registers_.sp();
    const uint64_t pc = registers_.pc();
    memory_.TakeMiss();
    switch (StepByRule(rule, memory_, registers_)) {
      case StepResult::kOutermost:
        return End(Cut::kNone);
      case StepResult::kOffTheCopy:
        if (const std::optional<uint64_t> missed = memory_.TakeMiss()) return End(WhyMissing(rule, sp, *missed));
        [[fallthrough]];
      case StepResult::kLostRegister:
        return End(snapshot_.end == CopyEnd::kStackTop ? Cut::kNoUnwindData : OffTheCopy());
      case StepResult::kCaller:
        break;
    }
    // The stack pointer may also fall, where a function has called onto another stack.
    const bool moved = registers_.sp() != sp || (arch::kHasLinkRegister && registers_.pc() != pc);
    return must_move && !moved ? End(Cut::kBadFrame) : true;
  }

  bool StepByFramePointer() override {
    const std::optional<uint64_t> frame = registers_.Get(arch::kFramePointer);
    if (!frame || *frame % kWordSize != 0) return false;
    const std::optional<uint64_t> return_address = memory_.ReturnAddressAt(*frame + kWordSize);
    if (CodeOfCall(return_address).kind == Code::Kind::kUnmapped) return false;
    registers_.KeepOnly(*return_address, *frame + kFrameRecordSize, memory_.Word(*frame));
    return true;
  }

  // In a prologue, an epilogue or a stub with no frame, following the frame pointer would skip the caller.
  // The sign is a copy of it under a return address: just pushed, just popped, or left by the caller's last call.
  bool StepFromUnframedCode() {
    const std::optional<uint64_t> frame = registers_.Get(arch::kFramePointer);
    for (const uint64_t record : {registers_.sp(), registers_.sp() - kWordSize}) {
      if (!frame || memory_.Word(record) != frame || (arch::kHasLinkRegister && record != registers_.sp())) continue;
      const std::optional<uint64_t> return_address = memory_.ReturnAddressAt(record + kWordSize);
      if (!return_address || CodeOfCall(return_address).kind == Code::Kind::kUnmapped) continue;
      registers_.KeepOnly(*return_address, record + kFrameRecordSize, frame);
      return true;
    }
    return false;
  }

  // The return address of a function that has just been called.
  std::optional<uint64_t> UnmovedReturnAddress() {
    if (arch::kCallPushes > 0) return memory_.ReturnAddressAt(registers_.sp());
    const std::optional<uint64_t> saved = registers_.Get(arch::kReturnColumn);
    return saved ? std::optional(memory_.RealReturnAddress(*saved, registers_.sp())) : std::nullopt;
  }

  // A runtime's own stubs, such as V8's inline caches, are mostly frameless, and are called from generated code.
  bool StepFromStub() {
    const std::optional<uint64_t> return_address = UnmovedReturnAddress();
    if (!return_address || CodeOfCall(return_address).kind != Code::Kind::kGenerated) return false;
    registers_.KeepOnly(*return_address, registers_.sp() + arch::kCallPushes, registers_.Get(arch::kFramePointer));
    return true;
  }

  // Unless the frame record has the same, the link register has the caller or an old address in this very function.
  // Either way the frame pointer leads on from there.
  bool StepByLinkRegister() {
    const std::optional<uint64_t> link = UnmovedReturnAddress();
    const std::optional<uint64_t> frame = registers_.Get(arch::kFramePointer);
    if (CodeOfCall(link).kind == Code::Kind::kUnmapped ||
        (frame && memory_.ReturnAddressAt(*frame + kWordSize) == link))
      return false;
    registers_.KeepOnly(link.value_or(0), registers_.sp(), frame);
    from_link_register_ = true;
    return true;
  }

  // Generated code may well have no frame if the frame pointer leads nowhere, or a return address is near the stack
  // pointer. That may also be left from an earlier call, and only the instructions can tell.
  bool MayBeFrameless(uint64_t frame, bool interrupted) {
    const auto is_code = [&](std::optional<uint64_t> word) { return word && source_.IsMapped(*word - 1); };
    const uint64_t sp = registers_.sp();
    if (frame < sp || frame - sp > kPlausibleFrameSize) return true;
    if (arch::kHasLinkRegister ? is_code(memory_.ReturnAddressAt(sp)) : interrupted && is_code(UnmovedReturnAddress()))
      return true;
    const elf::UnwindRule* linked =
        arch::kHasLinkRegister && interrupted ? CodeOfCall(UnmovedReturnAddress()).rule : nullptr;
    if (linked != nullptr && !SavesFramePointer(*linked)) return true;
    if (frame != sp && is_code(memory_.ReturnAddressAt(sp + kWordSize))) return true;
    return !is_code(memory_.ReturnAddressAt(frame + kWordSize));
  }

  bool StepByFramelessRule(const elf::UnwindRule& rule) {
    FrameRegisters caller = registers_;
    if (StepByRule(rule, memory_, caller) != StepResult::kCaller || !source_.IsMapped(caller.pc() - 1)) return false;
    registers_.KeepOnly(caller.pc(), caller.sp(), caller.Get(arch::kFramePointer));
    callee_without_rule_.reset();
    return true;
  }

  // A JIT's own stubs in a file are as strict about frame pointers as the code that it makes. They are told from any
  // other assembly in the process by their callers, which have no rules either.
  bool IsFrameOfStub(uint64_t frame) { return CodeOfCall(memory_.ReturnAddressAt(frame + kWordSize)).rule == nullptr; }

  bool StepWithoutRule(const Code& code, bool interrupted) {
    if (StepOverSignalContext(memory_, registers_)) {
      walk_.frames.back().offset += interrupted ? 0 : 1;
      interrupted_ = left_first_stack_ = true;
      return true;
    }
    const uint64_t sp = registers_.sp();
    const uint64_t frame = registers_.Get(arch::kFramePointer).value_or(0);
    const bool generated = code.kind == Code::Kind::kGenerated;
    const bool jit = generated || source_.HasGeneratedCode();
    // Nothing called this code either: makecontext has a fiber's first function return to its first byte.
    const bool may_start_fiber = !generated && !interrupted && (!jit || snapshot_.end == CopyEnd::kUnknownTop);
    if (may_start_fiber && CodeAt(registers_.pc()).rule != nullptr) {
      ++walk_.frames.back().offset;
      return End(Cut::kUnknownTop);
    }
    if (arch::kHasLinkRegister) callee_without_rule_ = code.kind;
    if (jit && interrupted && (StepFromUnframedCode() || (!arch::kHasLinkRegister && !generated && StepFromStub())))
      return true;
    if (generated && source_.MayHaveFramelessCode() && MayBeFrameless(frame, interrupted)) {
      const symbols::Lookup<const elf::UnwindRule*> rule = source_.FramelessRuleAt(registers_.pc());
      if (rule.pending) return Wait();
      if (rule.value != nullptr && StepByFramelessRule(*rule.value)) return true;
    }
    if (arch::kHasLinkRegister && interrupted && StepByLinkRegister()) return true;
    if (frame >= sp && (generated || (jit && IsFrameOfStub(frame)) || !MayBeCallersFrame(frame)) &&
        StepByFramePointer()) {
      return true;
    }
    const bool past_the_copy = frame >= sp && frame - sp < kPlausibleFrameSize && !memory_.Word(frame + kWordSize);
    if (past_the_copy && snapshot_.end != CopyEnd::kStackTop) return End(OffTheCopy());
    if (code.overdue) return End(Cut::kOverdue);
    return End(generated ? Cut::kNoFramePointer : Cut::kNoUnwindData);
  }

  // If this function left the frame pointer alone, following it would silently skip callers. Then the function that set
  // it is among them, and a return address into that one lies below the frame.
  bool MayBeCallersFrame(uint64_t frame) {
    if (!memory_.Word(frame)) return false;
    constexpr uint64_t kStep = kWordSize + arch::kCallPushes;  // calls push at odd words alone
    for (uint64_t slot = registers_.sp() | arch::kCallPushes; slot < frame && !awaited_; slot += kStep) {
      const std::optional<uint64_t> word = memory_.ReturnAddressAt(slot);
      if (!word) break;
      const elf::UnwindRule* rule = CodeOfCall(word).rule;
      if (rule != nullptr && MayOwnFrame(*rule, slot, frame)) return true;
    }
    return false;
  }

  const UserSnapshot& snapshot_;
  CodeSource& source_;
  Stepper* stepper_;
  Walk& walk_;
  StackMemory memory_;
  FrameRegisters registers_;
  SavedFrame saved_frame_ = snapshot_.saved_frame;
  bool interrupted_ = true;  // the frame was stopped at any instruction, not at a call
  bool left_first_stack_ = false;
  bool from_link_register_ = false;
  std::optional<Code::Kind> callee_without_rule_;
  std::optional<uint64_t> awaited_;
};

}  // namespace

void WalkStack(const UserSnapshot& snapshot, CodeSource& source, Walk& walk, Stepper* stepper) {
  Walker(snapshot, source, stepper, walk).Run();
  if (snapshot.at_breakpoint && walk.cut == Cut::kBadFrame && walk.frames.size() <= 1) {
    // The probed instruction is no longer than the breakpoint, and the kernel has already emulated it.
    UserSnapshot past = snapshot;
    past.registers[arch::kProgramCounter] += kAbiBreakpointAdvance;
    Walker(past, source, stepper, walk).Run();
  }
  // The kernel sets a probed thread's stack pointer and program counter one after the other.
  const bool is_probed = snapshot.at_breakpoint || snapshot.probe_page != 0;
  if (is_probed && walk.cut == Cut::kBadFrame && walk.frames.size() <= kFramesOfAProbe) walk.cut = Cut::kInProbe;
}

}  // namespace profd::unwind
