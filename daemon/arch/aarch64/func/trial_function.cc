#include "daemon/func/trial_function.h"

#include <bit>

// A function of 32 bytes for each InstructionClass, in order: a landing pad, that instruction, a loop and a return.
asm(R"(
  .pushsection .text
  .macro trial_function first
    hint #34
    \first
    1: add x1, x1, x1, lsl #1
    subs w0, w0, #1
    b.ne 1b
    ret
    .balign 32
  .endm
  .balign 32
  .type profd_trial_functions, %function
  profd_trial_functions:
  trial_function "mov x1, #1"
  trial_function "b 1f"
  trial_function ret
  trial_function "adr x1, 1f"
  trial_function nop
  .size profd_trial_functions, . - profd_trial_functions
  .popsection
)");
extern "C" __attribute__((visibility("hidden"))) const char profd_trial_functions[];

namespace profd::func {

TrialFunction TrialFunctionFor(elf::InstructionClass kind) {
  constexpr size_t kTrialFunctionSize = 32;
  const uint64_t start =
      reinterpret_cast<uint64_t>(profd_trial_functions) + static_cast<size_t>(kind) * kTrialFunctionSize;
  return {std::bit_cast<void (*)(int)>(start), start + 4, start + 8, start + 20};
}

}  // namespace profd::func
