// Finds the stacks of a Go thread: that of the `g` in its TLS or its register, and that of the goroutine which it is
// working for.
#pragma once

#include "../user_memory.bpf.h"
#include "arch/layouts.bpf.h"

// The start of the Go runtime's `g`. Go 1.25 moved the link register and the frame pointer down a word.
struct Goroutine {
  u64 stack_low;
  u64 stack_high;
  u64 unused[4];
  u64 machine;
  u64 saved_stack_pointer;
  u64 saved_program_counter;
  u64 more_unused[2];
  u64 saved_link_and_frame[3];
};

static __noinline bool read_goroutine(struct UserMemory* memory, u64 address, struct Goroutine* g) {
  return looks_like_pointer(address) && read_user(memory, g, sizeof(*g), address) == 0 &&
         g->stack_high - g->stack_low - 1 < 1 << 30 && looks_like_pointer(g->stack_high) &&
         looks_like_pointer(g->machine);
}

static __noinline void find_go_stacks(struct UserMemory* memory, u64 tls, struct RuntimeStacks* stacks) {
  struct Goroutine g;
  bool in_tls = looks_like_pointer(tls) && read_goroutine(memory, read_user_word(memory, static_tls_word(tls, 0)), &g);
  if (!in_tls &&
      !(kGoroutineRegister != 0 && read_goroutine(memory, memory->scratch->stack.registers[kGoroutineRegister], &g)))
    return;
  stacks->own = (struct AbiRange){g.stack_low, g.stack_high - g.stack_low};
  u64 machine = stacks->thread = g.machine;
  // The offset of m.curg depends on the version. The right word is a goroutine that points back.
  for (u64 offset = 184; offset <= 200; offset += 8) {
    if (!read_goroutine(memory, read_user_word(memory, machine + offset), &g) || g.machine != machine) continue;
    stacks->task = (struct AbiRange){g.stack_low, g.stack_high - g.stack_low};
    u64 link = g.saved_link_and_frame[0], frame = g.saved_link_and_frame[1];
    if (!contains(stacks->task, frame)) link = frame, frame = g.saved_link_and_frame[2];
    memory->scratch->stack.saved_frame =
        (struct AbiSavedFrame){g.saved_stack_pointer, g.saved_program_counter, frame, link};
    return;
  }
}

// Where the system stack was left, if C code on it has called back into Go, or 0. Makes that stack `own`.
static __noinline u64 find_go_callback(struct UserMemory* memory, struct RuntimeStacks* stacks) {
  enum { kIdleSystemStackSize = 192 };  // more than mstart uses, and less than any callback
  struct Goroutine system;
  if (!read_goroutine(memory, read_user_word(memory, stacks->thread), &system)) return 0;
  stacks->own = (struct AbiRange){system.stack_low, system.stack_high - system.stack_low};
  u64 left_at = system.saved_stack_pointer;
  return contains(stacks->own, left_at) && system.stack_high - left_at > kIdleSystemStackSize ? left_at : 0;
}
