#pragma once

#include <boost/container/static_vector.hpp>

#include "daemon/runtime/hotspot/blob.h"

// What depends on the code that HotSpot makes for one CPU. daemon/arch defines it.
namespace profd::runtime::hotspot {

inline constexpr uint64_t kNearby = 64 * kKiB;  // on the same stack

struct JavaFrame {
  uint64_t pc = 0;
  uint64_t sp = 0;
  uint64_t fp = 0;
};

// Where the caller of a frame that is being made or taken down may be, the likeliest first.
using Callers = boost::container::static_vector<JavaFrame, 12>;

// A thread that was stopped at any instruction of generated code, or in a call from a stub.
struct Interrupted {
  const unwind::FrameRegisters& registers;
  unwind::StackMemory& memory;
  bool at_call = false;
  std::string_view before;  // the instructions up to the program counter; empty if unknown
  std::string_view after;

  uint64_t Register(uint8_t number) const { return registers.Get(number).value_or(0); }
};

// `code` starts at the method's entry, which is `entry` bytes into its blob.
Prologue ParsePrologue(std::string_view code, uint32_t entry, uint32_t frame_words);

Callers CallersOfCompiled(const Interrupted& top, const Prologue& prologue, uint32_t offset, uint64_t frame_size);
// Unless `own_frame_pointer`, that is known to be an outer frame's.
Callers CallersOfStub(const Interrupted& top, std::string_view name, uint64_t frame_size, bool own_frame_pointer);
// None if the frame pointer is that of the method which is running.
Callers CallersOfInterpreter(const Interrupted& top, const Vm& vm);

// What compiled code has put below its frame for the call of native code that it is in.
uint64_t PushedForNativeCall(const JavaFrame& frame, unwind::StackMemory& memory);

// The address of the bytecode that an interpreted frame is at. `top` is null unless it was interrupted.
uint64_t BytecodeOf(const JavaFrame& frame, unwind::StackMemory& memory, const Vm& vm,
                    const unwind::FrameRegisters* top);
// The JavaThread that was passed to the stub through which native code calls Java.
uint64_t ThreadOfCallStub(const JavaFrame& frame, unwind::StackMemory& memory);

// The caller of a frame that ends at `end` in a frame pointer and a return address. Its pc is 0 if the copy lacks them.
inline JavaFrame CallerAbove(uint64_t end, unwind::StackMemory& memory) {
  return {memory.ReturnAddressAt(end - unwind::kWordSize).value_or(0), end,
          memory.Word(end - unwind::kFrameRecordSize).value_or(0)};
}

}  // namespace profd::runtime::hotspot
