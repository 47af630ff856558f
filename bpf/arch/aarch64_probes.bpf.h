// A call leaves its return address in the link register, and the stack pointer where it was.
#pragma once

static __always_inline u64 unsigned_address(u64 address) { return address & ((1ULL << 48) - 1); }

// A user's probe comes after the instruction that signs it.
static __always_inline u64 return_address_at_entry(const struct pt_regs* regs, bool user) {
  u64 address = regs->regs[30];
  return user ? unsigned_address(address) : address;
}

struct ReturnSearch {
  u64 below;
  u64 stack_pointer;
  u64 return_address;
  bool missing;
};

static long search_for_return(u32 round, struct ReturnSearch* search) {
  u64 words[8];
  search->missing = search->below <= search->stack_pointer;
  search->below -= sizeof words;
  if (search->missing) return 1;
  bpf_probe_read_user(words, sizeof words, (void*)search->below);
#pragma unroll
  for (u32 i = 0; i < 8; i++) {
    if (unsigned_address(words[i]) == search->return_address) return 1;
  }
  return 0;
}

// Whether the current thread can still be in the user call that began with this stack pointer and return address.
// That is in the link register, or anywhere in the function's frame, of which the first 16 KiB are searched.
static __always_inline bool may_be_in_call(u64 frame, u64 return_address) {
  const struct pt_regs* regs = (struct pt_regs*)bpf_task_pt_regs(bpf_get_current_task_btf());
  if (regs->sp <= frame && return_address_at_entry(regs, true) == return_address) return true;
  struct ReturnSearch search = {frame, regs->sp, return_address, false};
  bpf_loop(256, search_for_return, &search, 0);
  return !search.missing;
}

// Just after a return: the stack pointer that the function had at its entry.
static __always_inline u64 frame_that_returned(const struct pt_regs* regs) { return regs->sp; }

// Where a runtime with tasks of its own keeps the current one.
static __always_inline u64 task_register(const struct pt_regs* regs) { return regs->regs[28]; }
