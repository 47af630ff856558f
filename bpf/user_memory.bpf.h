// Reads the memory of the thread that a stack record is about.
#pragma once

#include "arch/cpu.bpf.h"
#include "thread.bpf.h"

struct UserMemory {
  struct task_struct* remote;  // the task, if it is not the current one: only a sleepable program can read that
  struct Scratch* scratch;
};

static __always_inline long read_user(struct UserMemory* memory, void* to, u32 size, u64 address) {
  return memory->remote ? bpf_copy_from_user_task(to, size, (void*)address, memory->remote, 0)
                        : bpf_probe_read_user(to, size, (void*)address);
}

static __always_inline u64 read_user_word(struct UserMemory* memory, u64 address) {
  u64 word = 0;
  read_user(memory, &word, sizeof(word), address);
  return word;
}

// Where the thread returns to, if it is in code that has no frame.
static __always_inline u64 unmoved_return_address(struct UserMemory* memory) {
  const __u64* registers = memory->scratch->stack.registers;
  return kAbiReturnColumn == kAbiProgramCounter ? read_user_word(memory, registers[kAbiStackPointer])
                                                : without_signature(registers[kAbiReturnColumn]);
}

static __always_inline bool contains(struct AbiRange range, u64 address) {
  return address - range.address < range.size;
}
static __always_inline u64 end_of(struct AbiRange range) { return range.address + range.size; }
static __always_inline bool looks_like_pointer(u64 word) {
  return word >= 0x10000 && word >> kUserAddressBits == 0 && word % 8 == 0;
}
