#pragma once

#include <elf.h>

#include <array>
#include <cstdint>
#include <string_view>

#include "profd/abi/arch/cpu.h"

namespace profd::arch {

inline constexpr std::string_view kName = "x86-64";

inline constexpr uint16_t kElfMachine = EM_X86_64;
inline constexpr uint32_t kRelativeRelocation = R_X86_64_RELATIVE;
inline constexpr uint32_t kIndirectRelocation = R_X86_64_IRELATIVE;
inline constexpr uint32_t kAbsoluteRelocation64 = R_X86_64_64;
inline constexpr uint32_t kAbsoluteRelocation32 = R_X86_64_32;
inline constexpr uint8_t kInstructionAlignment = 1;
inline constexpr int64_t kLinkerPage = 4096;  // what linkers align segments to

constexpr bool IsMappingSymbol(const char* /*name*/) { return false; }

// Registers have DWARF's numbers.
using Registers = std::array<uint64_t, kAbiRegisters>;
inline constexpr uint8_t kRegisterCount = kAbiRegisters;
inline constexpr uint8_t kFramePointer = kAbiFramePointer;
inline constexpr uint8_t kStackPointer = kAbiStackPointer;
inline constexpr uint8_t kProgramCounter = kAbiProgramCounter;
inline constexpr auto kCalleeSaved = std::to_array<uint8_t>({3, kFramePointer, 12, 13, 14, 15});

// Where call frame information has the return address: the link register, on a CPU that has one.
inline constexpr uint8_t kReturnColumn = kAbiReturnColumn;
// How far a call moves the stack pointer. With 0, it leaves the return address in kReturnColumn.
inline constexpr int32_t kCallPushes = 8;
inline constexpr int32_t kStackAlignment = 16;  // at a call

// The address in a saved return address, which some CPUs sign.
constexpr uint64_t WithoutSignature(uint64_t return_address) { return return_address; }

// Whether the kernel has moved the program counter back onto the system call that the thread is in.
constexpr bool RestartsSystemCall(const Registers& registers) {
  constexpr uint8_t kRcx = 2;
  constexpr uint64_t kSyscallLength = 2;
  return registers[kRcx] == registers[kProgramCounter] + kSyscallLength;
}

// What the kernel's code for return probes has on the stack, this far into it. Since Linux 6.11 it pushes three
// registers, makes a system call that puts the return address in place of the first, pops two and returns.
constexpr uint64_t PushedByReturnProbe(uint64_t offset) {
  constexpr auto kAtOffset = std::to_array<uint8_t>({0, 8, 16, 0, 24, 0, 0, 0, 0, 0, 0, 24, 0, 24, 0, 16, 8});
  return offset < kAtOffset.size() ? kAtOffset[offset] : 0;
}
inline constexpr uint64_t kReturnProbeHandledAt = 13;

// Where each interrupted register is when a signal handler has returned, from the stack pointer.
inline constexpr std::array<uint16_t, kRegisterCount> kSignalFrameOffsets = {144, 136, 152, 128, 112, 104, 120, 160, 40,
                                                                             48,  56,  64,  72,  80,  88,  96,  168};

// Whether such a frame is there. `word_at` takes an offset from the stack pointer, and returns an optional.
template <typename WordAt>
bool IsSignalFrame(WordAt word_at) {
  constexpr uint64_t kFlags = 0, kLink = 8, kSegments = 184;
  constexpr uint64_t kSavesStackSegment = 6;  // UC_SIGCONTEXT_SS | UC_STRICT_RESTORE_SS; bit 0 is for XSAVE
  constexpr uint64_t kUserCodeSegment = 0x33;
  return (word_at(kFlags).value_or(0) & ~uint64_t{1}) == kSavesStackSegment && word_at(kLink) == 0U &&
         static_cast<uint16_t>(word_at(kSegments).value_or(0)) == kUserCodeSegment;
}

}  // namespace profd::arch
