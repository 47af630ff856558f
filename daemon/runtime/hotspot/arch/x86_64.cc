#include "daemon/runtime/hotspot/machine.h"

#include <algorithm>

#include "daemon/reader/elf/bytes.h"

namespace profd::runtime::hotspot {
namespace {

using namespace std::string_view_literals;
using unwind::kFrameRecordSize;
using unwind::kWordSize;

constexpr uint8_t kRax = 0;
constexpr uint8_t kRbx = 3;
constexpr uint8_t kR13 = 13;

// A '?' in a pattern is any byte.
bool EndsWithAny(std::string_view code, std::initializer_list<std::string_view> patterns) {
  return std::ranges::any_of(patterns, [&](std::string_view pattern) {
    return code.size() >= pattern.size() &&
           std::ranges::equal(code.substr(code.size() - pattern.size()), pattern,
                              [](char byte, char wanted) { return wanted == '?' || byte == wanted; });
  });
}

// After `add rsp; pop rbp` a method polls for a safepoint, in a way that depends on the version, and returns. The
// wrapper of a native method has `leave`, and then looks for an exception.
bool HasLeftFrame(const Interrupted& top) {
  return top.after.starts_with("\xc3") ||
         EndsWithAny(top.before, {"\x48\x83\xc4?\x5d", "\x48\x81\xc4??\0\0\x5d"sv, "\x5d\x49\x3b\x67?",
                                  "\x5d\x49\x3b\xa7????", "\x5d\x4d\x8b\x57?", "\x5d\x4d\x8b\x97????",
                                  "\x5d\x49\xba????????", "\xc9\x49\x81\x7f\x08????", "\xc9\x49\x83\x7f\x08?"}) ||
         (top.before.ends_with("\xc9") && top.after.starts_with("\x49"));
}

// The caller whose return address is just below `end`, and whose frame pointer is still in its register.
JavaFrame UnframedCaller(const Interrupted& top, uint64_t end) {
  return {top.memory.ReturnAddressAt(end - kWordSize).value_or(0), end, top.Register(arch::kFramePointer)};
}

// On the way into the interpreter, r13 has the caller's stack pointer, and the return address is moved through rax.
void AddCallersOfEntry(const Interrupted& top, Callers& callers) {
  const uint64_t sp = top.registers.sp();
  const uint64_t fp = top.Register(arch::kFramePointer);
  const uint64_t sender = top.Register(kR13);
  if (sender - sp >= kNearby) return;
  if (top.memory.Word(sp) == fp) callers.push_back({UnframedCaller(top, sp + kFrameRecordSize).pc, sender, fp});
  if (sender != sp) callers.push_back({UnframedCaller(top, sp + kWordSize).pc, sender, fp});
  callers.push_back({top.Register(kRax), sender, fp});
}

// This stub saves up to eight registers, and its caller has pushed two arguments.
Callers CallersOfTypeCheck(const Interrupted& top) {
  Callers callers;
  for (uint64_t saved = 0; saved <= 8; ++saved) {
    callers.push_back(UnframedCaller(top, top.registers.sp() + (saved + 1) * kWordSize));
    callers.back().sp += 2 * kWordSize;
  }
  return callers;
}

}  // namespace

Prologue ParsePrologue(std::string_view code, uint32_t entry, uint32_t frame_words) {
  constexpr uint32_t kLongSubtraction = 7;
  for (uint32_t at = 0; at < code.size(); ++at) {
    const bool is_short = code.substr(at).starts_with("\x48\x83\xec");  // sub rsp
    if (!is_short && !code.substr(at).starts_with("\x48\x81\xec")) continue;
    const uint64_t size = is_short ? elf::LoadAt<uint8_t>(code, at + 3) : elf::LoadAt<uint32_t>(code, at + 3);
    const uint32_t allocated = entry + at + (is_short ? 4 : kLongSubtraction);
    if (size + kWordSize == frame_words * kWordSize) return {.allocated = allocated};
    if (size + kFrameRecordSize != frame_words * kWordSize) continue;
    const bool sets_frame_pointer = EndsWithAny(code.substr(0, at), {"\x48\x8b\xec", "\x48\x89\xe5"});
    return {.pushed = entry + at - (sets_frame_pointer ? 3 : 0), .allocated = allocated};
  }
  // A jump is written over the first instruction of a method that is no longer to be entered.
  return {.allocated = code.starts_with("\xe9") ? entry + kLongSubtraction : 0};
}

Callers CallersOfCompiled(const Interrupted& top, const Prologue& prologue, uint32_t offset, uint64_t frame_size) {
  const uint64_t sp = top.registers.sp();
  const JavaFrame bare = UnframedCaller(top, sp + kWordSize);
  const JavaFrame pushed = CallerAbove(sp + kFrameRecordSize, top.memory);
  const JavaFrame whole = CallerAbove(sp + frame_size, top.memory);
  if (prologue.allocated == 0) return {bare, pushed, whole};
  if (offset < prologue.allocated) return {prologue.pushed != 0 && offset >= prologue.pushed ? pushed : bare};
  if (offset == prologue.allocated && prologue.pushed == 0) return {UnframedCaller(top, sp + frame_size)};
  if (top.after.starts_with("\x5d")) return {pushed, whole};
  if (HasLeftFrame(top)) return {bare, whole};
  // Type checks and string intrinsics push a word or two.
  return {whole, bare, pushed, CallerAbove(whole.sp + kWordSize, top.memory),
          CallerAbove(whole.sp + 2 * kWordSize, top.memory)};
}

// Following the frame pointer comes late: in a stub that has no frame, it would skip callers.
Callers CallersOfStub(const Interrupted& top, std::string_view name, uint64_t frame_size, bool own_frame_pointer) {
  const uint64_t sp = top.registers.sp();
  const uint64_t fp = top.Register(arch::kFramePointer);
  const bool adapter = name.find("dapter") != std::string_view::npos;
  if (name.find("slow_subtype_check") != std::string_view::npos) return CallersOfTypeCheck(top);
  Callers callers;
  if (top.before.ends_with("\x58") && top.after.starts_with("\x4c\x8b\xec"))  // pop rax; mov r13, rsp
    callers.push_back({top.Register(kRax), sp, fp});
  if (!top.at_call) callers.push_back(UnframedCaller(top, sp + kWordSize));
  if (!top.at_call && top.memory.Word(sp) == fp) callers.push_back(CallerAbove(sp + kFrameRecordSize, top.memory));
  if (frame_size != 0) callers.push_back(CallerAbove(sp + frame_size, top.memory));
  if (fp - sp < kNearby &&
      top.memory.Word(fp + kWordSize) == UINT64_MAX) {  // the barrier at a method's entry pushes this first
    callers.push_back(UnframedCaller(top, fp + kFrameRecordSize + kWordSize));
    callers.back().fp = top.memory.Word(fp).value_or(0);
  } else if (own_frame_pointer && !adapter && fp - sp < kNearby) {
    callers.push_back(CallerAbove(fp + kFrameRecordSize, top.memory));
  }
  if (!top.at_call) AddCallersOfEntry(top, callers);
  // An adapter keeps its stack pointer in r13 while it has its caller patched.
  if (adapter) callers.push_back(UnframedCaller(top, top.Register(kR13) + kWordSize));
  if (frame_size == 0) callers.push_back(UnframedCaller(top, sp + 2 * kWordSize));  // aligned for a call
  return callers;
}

Callers CallersOfInterpreter(const Interrupted& top, const Vm& vm) {
  const uint64_t sp = top.registers.sp();
  const uint64_t fp = top.Register(arch::kFramePointer);
  const uint64_t r13 = top.Register(kR13);
  Callers callers;
  if (fp - sp < kAbiHotspotMethodSlot) {  // the frame has no method yet
    const JavaFrame caller = CallerAbove(fp + kFrameRecordSize, top.memory);
    callers.push_back({caller.pc, fp == sp ? r13 : top.memory.Word(fp - kAbiHotspotSenderSlot).value_or(0), caller.fp});
  } else if (top.before.ends_with("\xc9") &&
             top.after.starts_with("\x41\x5d")) {  // leave; pop r13; mov rsp, rbx; jmp r13
    callers.push_back({UnframedCaller(top, sp + kWordSize).pc, top.Register(kRbx), fp});
  } else if (Holds(vm.capture.code_cache, r13) &&  // which compiled code may have left there
             (Holds(vm.capture.interpreter, r13) || top.Register(kRbx) == sp ||
              top.memory.Word(sp - kWordSize) == r13)) {
    callers.push_back({r13, top.Register(kRbx) - sp < kNearby ? top.Register(kRbx) : sp, fp});
  } else {
    // After a return from compiled code, r13 may still be as it was for the call, and there is no return address.
    AddCallersOfEntry(top, callers);
    const auto is_code = [&](const JavaFrame& caller) { return Holds(vm.capture.code_cache, caller.pc); };
    if (std::ranges::none_of(callers, is_code)) callers.clear();
  }
  return callers;
}

uint64_t PushedForNativeCall(const JavaFrame& /*frame*/, unwind::StackMemory& /*memory*/) { return 0; }

uint64_t BytecodeOf(const JavaFrame& frame, unwind::StackMemory& memory, const Vm& vm,
                    const unwind::FrameRegisters* top) {
  return (top != nullptr ? top->Get(kR13) : memory.Word(frame.fp - (vm.version == 8 ? 7 : 8) * kWordSize)).value_or(0);
}

uint64_t ThreadOfCallStub(const JavaFrame& frame, unwind::StackMemory& memory) {
  return memory.Word(frame.fp + 3 * kWordSize).value_or(0);
}

}  // namespace profd::runtime::hotspot
