#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "daemon/arch/arch.h"
#include "profd/abi/records.h"
#include "profd/base/clock.h"

namespace profd::unwind {

struct StackRange {
  uint64_t address = 0;
  std::span<const std::byte> bytes;
};

// The two words at a frame pointer.
struct FrameLink {
  uint64_t address = 0;
  uint64_t caller_frame = 0;
  uint64_t return_address = 0;
};

enum class CopyEnd : uint8_t {
  kStackTop,    // the copy reaches the top of the stack
  kCap,         // the stack is larger than sampling.max_stack_size
  kRingFull,    // the copy was made smaller so as not to lose the sample
  kUnknownTop,  // a fiber or the like: a fixed amount was copied
};

// Where a runtime's task left its own stack for the system stack, as the runtime saved it. Zeros if unknown.
struct SavedFrame {
  uint64_t sp = 0;
  uint64_t pc = 0;
  uint64_t bp = 0;
  uint64_t link_register = 0;
};

// A thread's user-mode state at one instant. The spans point into the ring and die when the call returns.
struct UserSnapshot {
  MonoTime time;
  int32_t pid = 0;
  int32_t tid = 0;
  arch::Registers registers{};
  bool in_syscall = false;     // the program counter is just past a system call
  bool at_breakpoint = false;  // as kAbiAtBreakpoint
  // From a little below the stack pointer (the red zone) upwards. There are several around untouched pages, on a signal
  // stack (the interrupted stack follows), on a runtime's system stack (its task's follows) and on an unknown one (the
  // top of the thread's own follows).
  std::span<const StackRange> ranges;
  std::span<const FrameLink> links;  // the frame-pointer chain beyond the ranges, when the copy was cut
  uint64_t probe_page = 0;           // as in AbiStack
  std::span<const AbiProbedReturn> probed_returns;
  bool has_holes = false;  // pages in the ranges that were not resident read as zeros
  CopyEnd end = CopyEnd::kStackTop;
  SavedFrame saved_frame;
  AbiImage image{};
  std::span<const std::byte> trailer;  // an AbiTrailer from the process's runtime, or empty
  bool of_holder = false;              // the stack wanted is that of the trailer's holder, which has only script frames
};

}  // namespace profd::unwind
