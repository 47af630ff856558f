#pragma once

#include <elf.h>

#include <array>
#include <cstdint>
#include <string_view>

#include "profd/abi/arch/cpu.h"

namespace profd::arch {

inline constexpr std::string_view kName = "arm64";

inline constexpr uint16_t kElfMachine = EM_AARCH64;
inline constexpr uint32_t kRelativeRelocation = R_AARCH64_RELATIVE;
inline constexpr uint32_t kIndirectRelocation = R_AARCH64_IRELATIVE;
inline constexpr uint32_t kAbsoluteRelocation64 = R_AARCH64_ABS64;
inline constexpr uint32_t kAbsoluteRelocation32 = R_AARCH64_ABS32;
inline constexpr uint8_t kInstructionAlignment = 4;
inline constexpr int64_t kLinkerPage = 64 << 10;

// "$x" and "$d" only mark where code and data begin.
constexpr bool IsMappingSymbol(const char* name) { return name[0] == '$' && (name[1] == 'x' || name[1] == 'd'); }

// Registers have DWARF's numbers.
using Registers = std::array<uint64_t, kAbiRegisters>;
inline constexpr uint8_t kRegisterCount = kAbiRegisters;
inline constexpr uint8_t kFramePointer = kAbiFramePointer;
inline constexpr uint8_t kStackPointer = kAbiStackPointer;
inline constexpr uint8_t kProgramCounter = kAbiProgramCounter;
inline constexpr uint8_t kReturnColumn = kAbiReturnColumn;
inline constexpr auto kCalleeSaved =
    std::to_array<uint8_t>({19, 20, 21, 22, 23, 24, 25, 26, 27, 28, kFramePointer, kReturnColumn});

inline constexpr int32_t kCallPushes = 0;
inline constexpr int32_t kStackAlignment = 16;

// The bits that a signature takes depend on the kernel's address space, so the CPU is asked to strip one.
inline const uint64_t kUserAddressMask = [] {
  uint64_t bits = (uint64_t{1} << 55) - 1;
  asm("mov x30, %0; hint #7; mov %0, x30" : "+r"(bits) : : "x30");  // xpaclri, which older CPUs skip
  return bits;
}();
inline uint64_t WithoutSignature(uint64_t return_address) { return return_address & kUserAddressMask; }

// When the kernel moves the program counter back onto a system call, it also forgets that the thread is in one.
constexpr bool RestartsSystemCall(const Registers& /*registers*/) { return false; }

// The kernel's code for return probes is one breakpoint.
constexpr uint64_t PushedByReturnProbe(uint64_t /*offset*/) { return 0; }
inline constexpr uint64_t kReturnProbeHandledAt = 4;

// Where each interrupted register is when a signal handler has returned, from the stack pointer.
inline constexpr auto kSignalFrameOffsets = [] {
  std::array<uint16_t, kRegisterCount> offsets{};
  for (uint16_t number = 0; number < kRegisterCount; ++number) offsets[number] = 312 + 8 * number;
  return offsets;
}();

// Whether such a frame is there. `word_at` takes an offset from the stack pointer, and returns an optional.
template <typename WordAt>
bool IsSignalFrame(WordAt word_at) {
  constexpr uint64_t kFlags = 128, kLink = 136, kFirstRecord = 592;
  constexpr uint64_t kVectorRegisters = uint64_t{528} << 32 | 0x46508001;  // its size, and FPSIMD_MAGIC
  return word_at(kFirstRecord) == kVectorRegisters && word_at(kFlags) == 0U && word_at(kLink) == 0U;
}

}  // namespace profd::arch
