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

// Whether a stack of this thread could be wanted. Until a call returns, nobody knows if it is slow.
static __always_inline bool admit_stack(struct task_struct* task, bool current) {
  if (!settings.slow_call) return true;
  struct ProbedCall* call = bpf_task_storage_get(&probed_calls, task, NULL, 0);
  if (!call || !call->frame || (current && !may_be_in_call(call->frame, call->return_address))) return false;
  return call->has_stacks = true;
}
