#pragma once

// A record has its registers in DWARF's order: x0..x30 sp pc.
enum {
  kAbiFirstArgument = 0,  // of a system call
  kAbiFramePointer = 29,
  kAbiReturnColumn = 30,
  kAbiStackPointer = 31,
  kAbiProgramCounter = 32,
  kAbiRegisters = 33,
};

enum { kAbiBreakpointAdvance = 0 };  // how far past a breakpoint the program counter is when it traps
