// For a recording of slow calls: the call of a probed function that a thread is in.
#pragma once

#include "arch/probes.bpf.h"
#include "common.bpf.h"

struct ProbedCall {
  u64 frame;  // the stack pointer at its entry; 0 outside a call
  u64 return_address;
  u64 entry;
  u64 jumped_at;  // when it last came to a tail call
  bool has_stacks;
};

struct {
  __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __type(key, int);
  __type(value, struct ProbedCall);
} probed_calls SEC(".maps");

// What another tool's return probe puts in place of the current thread's return address, just after our probe at the
// entry has read that. 0 if there can be none.
static __always_inline u64 return_trampoline(void) {
  struct task_struct* task = bpf_get_current_task_btf();
  if (!bpf_core_field_exists(task->utask) || !BPF_CORE_READ(task, utask, depth)) return 0;
  return BPF_CORE_READ(task, mm, uprobes_state.xol_area, vaddr);
}

// Of the current thread.
static __always_inline bool may_be_within(const struct ProbedCall* call) {
  if (may_be_in_call(call->frame, call->return_address)) return true;
  u64 trampoline = return_trampoline();
  return trampoline && may_be_in_call(call->frame, trampoline);
}

// Whether a stack of this thread could be wanted. Until a call returns, nobody knows if it is slow.
static __always_inline bool admit_stack(struct task_struct* task, bool current) {
  if (!settings.slow_call) return true;
  struct ProbedCall* call = bpf_task_storage_get(&probed_calls, task, NULL, 0);
  if (!call || !call->frame || (current && !may_be_within(call))) return false;
  return call->has_stacks = true;
}
