#pragma once

// A record has its registers in DWARF's order: rax rdx rcx rbx rsi rdi rbp rsp r8..r15 rip.
enum {
  kAbiFirstArgument = 5,  // of a system call
  kAbiFramePointer = 6,
  kAbiStackPointer = 7,
  kAbiProgramCounter = 16,
  kAbiReturnColumn = kAbiProgramCounter,  // the link register, on a CPU that has one
  kAbiRegisters = 17,
};

enum { kAbiBreakpointAdvance = 1 };  // how far past a breakpoint the program counter is when it traps
