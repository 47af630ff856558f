// A call pushes its return address, and a return pops it.
#pragma once

static __always_inline u64 return_address_at_entry(const struct pt_regs* regs, bool user) {
  u64 address = 0;
  if (user) {
    bpf_probe_read_user(&address, sizeof address, (void*)regs->sp);
  } else {
    bpf_probe_read_kernel(&address, sizeof address, (void*)regs->sp);
  }
  return address;
}

// Whether the current thread can still be in the user call that began with this stack pointer and return address.
// An exception or a longjmp leaves a call unseen, and its return address is soon written over.
static __always_inline bool may_be_in_call(u64 frame, u64 return_address) {
  u64 pushed = 0;
  bpf_probe_read_user(&pushed, sizeof pushed, (void*)frame);
  return pushed == return_address;
}

// Just after a return: the stack pointer that the function had at its entry.
static __always_inline u64 frame_that_returned(const struct pt_regs* regs) { return regs->sp - sizeof(u64); }

// Where a runtime with tasks of its own keeps the current one.
static __always_inline u64 task_register(const struct pt_regs* regs) { return regs->r14; }
