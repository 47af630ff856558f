#include "daemon/runtime/hotspot/machine.h"

#include "daemon/arch/aarch64/elf/instruction_word.h"

namespace profd::runtime::hotspot {
namespace {

using arch::Word;
using unwind::kFrameRecordSize;
using unwind::kWordSize;

constexpr uint8_t kBytecodeRegister = 22;
// Where the interpreter has its caller's stack pointer: on the way in, up to JDK 19 and since, and on the way out.
constexpr auto kSenderRegisters = std::to_array<uint8_t>({13, 19, 20, 9});

constexpr uint32_t kPushRecord = 0xa9bf7bfd;  // stp x29, x30, [sp, -16]!
constexpr uint32_t kPopRecord = 0xa8c17bfd;   // ldp x29, x30, [sp], 16

// By a constant or by a register.
bool GrowsStack(Word word) { return word.Is(0xff8003ff, 0xd10003ff) || word.Is(0xffe003ff, 0xcb2003ff); }

// After it has taken its frame down, a method polls for a safepoint or looks for an exception, and returns.
bool HasLeftFrame(const Interrupted& top) {
  if (Word::At(top.after).bits == arch::kRet) return true;
  for (uint64_t index = top.before.size() / Word::kSize; index-- > 0;) {
    const Word word = Word::At(top.before, index);
    if (word.bits == arch::kRet || word.Is(0x7c000000, 0x14000000)) break;
    const bool loaded_record = index > 0 && Word::At(top.before, index - 1).Is(0xffc07fff, 0xa9407bfd);
    if (word.bits == kPopRecord || (loaded_record && word.Is(0xff8003ff, 0x910003ff))) return true;
  }
  return false;
}

// The caller whose return address and frame pointer are still in their registers.
JavaFrame UnframedCaller(const Interrupted& top, uint64_t sp) {
  return {arch::WithoutSignature(top.Register(arch::kReturnColumn)), sp, top.Register(arch::kFramePointer)};
}

void AddCallersOfEntry(const Interrupted& top, Callers& callers) {
  for (const uint8_t number : kSenderRegisters) {
    const uint64_t sender = top.Register(number);
    if (sender - top.registers.sp() < kNearby && sender % arch::kStackAlignment == 0)
      callers.push_back(UnframedCaller(top, sender));
  }
}

}  // namespace

// A small frame is allocated and then gets its record. A large one starts with the record.
Prologue ParsePrologue(std::string_view code, uint32_t entry, uint32_t /*frame_words*/) {
  Prologue prologue;
  for (uint32_t index = 0; index < code.size() / Word::kSize; ++index) {
    const uint32_t end = entry + (index + 1) * Word::kSize;
    if (Word::At(code, index).bits == kPushRecord) prologue.pushed = end;
    if (GrowsStack(Word::At(code, index))) return {.pushed = prologue.pushed, .allocated = end};
  }
  return {};
}

Callers CallersOfCompiled(const Interrupted& top, const Prologue& prologue, uint32_t offset, uint64_t frame_size) {
  const uint64_t sp = top.registers.sp();
  const JavaFrame bare = UnframedCaller(top, sp);
  const JavaFrame pushed = CallerAbove(sp + kFrameRecordSize, top.memory);
  const JavaFrame whole = CallerAbove(sp + frame_size, top.memory);
  if (prologue.allocated == 0) return {bare, pushed, whole};
  if (offset < prologue.allocated) return {prologue.pushed != 0 && offset >= prologue.pushed ? pushed : bare};
  if (offset == prologue.allocated && prologue.pushed == 0) return {UnframedCaller(top, sp + frame_size)};
  if (Word::At(top.after).bits == kPopRecord) return {pushed, whole};
  if (HasLeftFrame(top)) return {bare, whole};
  // Type checks and calls of native code push a pair or two.
  return {whole, bare, CallerAbove(whole.sp + kFrameRecordSize, top.memory),
          CallerAbove(whole.sp + 2 * kFrameRecordSize, top.memory)};
}

// Unless it has the same return address, the frame pointer comes late: in a stub with no frame, it would skip callers.
Callers CallersOfStub(const Interrupted& top, std::string_view name, uint64_t frame_size, bool own_frame_pointer) {
  const uint64_t sp = top.registers.sp();
  const uint64_t fp = top.Register(arch::kFramePointer);
  const JavaFrame bare = UnframedCaller(top, sp);
  const JavaFrame framed = CallerAbove(fp + kFrameRecordSize, top.memory);
  const bool may_be_framed = own_frame_pointer && fp - sp < kNearby;
  Callers callers;
  if (!top.at_call) {
    if (may_be_framed && framed.pc == bare.pc) callers.push_back(framed);
    callers.push_back(bare);
    if (name.find("dapter") != std::string_view::npos) AddCallersOfEntry(top, callers);
    for (uint64_t pairs = 1; pairs <= 3; ++pairs) callers.push_back(UnframedCaller(top, sp + pairs * kFrameRecordSize));
  }
  if (frame_size != 0) callers.push_back(CallerAbove(sp + frame_size, top.memory));
  if (may_be_framed) callers.push_back(framed);
  return callers;
}

// Once the interpreter has a frame, its link register has that frame's return address, or one of its own. While it has
// none for a method that it has called itself, the time counts as the caller's.
Callers CallersOfInterpreter(const Interrupted& top, const Vm& vm) {
  const JavaFrame bare = UnframedCaller(top, top.registers.sp());
  if (!Holds(vm.capture.code_cache, bare.pc) || Holds(vm.capture.interpreter, bare.pc)) return {};
  if (CallerAbove(bare.fp + kFrameRecordSize, top.memory).pc == bare.pc) return {};
  Callers callers;
  AddCallersOfEntry(top, callers);
  callers.push_back(bare);
  return callers;
}

// Up to JDK 23, C2 pushes the return address for the JVM's own walks.
uint64_t PushedForNativeCall(const JavaFrame& frame, unwind::StackMemory& memory) {
  return memory.Word(frame.sp) == 0U && memory.Word(frame.sp + kWordSize) == frame.pc ? kFrameRecordSize : 0;
}

uint64_t BytecodeOf(const JavaFrame& frame, unwind::StackMemory& memory, const Vm& vm,
                    const unwind::FrameRegisters* top) {
  const uint64_t slot = frame.fp - (vm.version == 8 ? 7 : 9) * kWordSize;
  return (top != nullptr ? top->Get(kBytecodeRegister) : memory.Word(slot)).value_or(0);
}

uint64_t ThreadOfCallStub(const JavaFrame& frame, unwind::StackMemory& memory) {
  return memory.Word(frame.fp - kWordSize).value_or(0);
}

}  // namespace profd::runtime::hotspot
