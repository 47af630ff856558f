#pragma once

// What profd knows about the CPU that it is built for. Each architecture's folder has:
//  - cpu.h and kernel.h, which define the same names in profd::arch;
//  - a subfolder for each library that declares functions about machine code, such as elf/. Its sources define those
//    functions, and are built as part of that library.
#if defined(__x86_64__)
#include "daemon/arch/x86_64/cpu.h"
#include "daemon/arch/x86_64/kernel.h"
#elif defined(__aarch64__)
#include "daemon/arch/aarch64/cpu.h"
#include "daemon/arch/aarch64/kernel.h"
#endif

namespace profd::arch {

inline constexpr bool kHasLinkRegister = kCallPushes == 0;

// A link register has either the return address of code with no frame, or an old one into that code's own function.
// Only names tell which. So a frame that comes from it is put one byte before any other at the same call.
constexpr bool IsFromLinkRegister(uint64_t within_call) {
  return kHasLinkRegister && within_call % 2 == 0 && within_call % kInstructionAlignment != 0;
}

}  // namespace profd::arch
