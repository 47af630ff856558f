// Makes each call of a probed function a span of its own, so that a slow one has exact totals for its stacks to divide.
// The probes of `profctl func` run these programs by a tail call.
#pragma once

#include "probed_call.bpf.h"
#include "profd/abi/probed.h"
#include "spans.bpf.h"

// From a tail call to the entry that it leads to, with the cost of both probes.
enum { kLongestJump = SECOND / 10000 };

struct AbiCallCounts call_counts = {};

// The span that this replaces ends without a report.
static __always_inline void restart_span(struct task_struct* task, struct Thread* thread) {
  u64 now = bpf_ktime_get_ns();
  u64 uncounted = uncounted_runtime(thread, task->se.sum_exec_runtime, now);
  u32 first_stacks = thread->first_stacks;
  begin_span(task, thread, now);
  thread->usage_before.running += uncounted;
  thread->runtime_at_arrival += uncounted;
  thread->first_stacks = first_stacks;
}

// The report of a call that was not slow only tells the daemon to drop its stacks.
static __noinline void report_call(struct task_struct* task, struct Thread* thread, u64 now, bool slow) {
  struct Scratch* scratch = take_scratch();
  bool sent = scratch && (send_totals(task, thread, scratch, now, kAbiSpanEnded | (slow ? kAbiSlowCall : 0)) ||
                          spill(&spilled_totals, thread->span, &scratch->totals));
  if (!sent) count_loss(kAbiTotalsLost);
  if (scratch) release_scratch(scratch);
}

// Whether the current thread is at the entry of a function that `call` has called, or has jumped to. Its own entry
// after a jump is that of the next call, and the jump has returned unseen.
static __always_inline bool continues(const struct ProbedCall* call, u64 frame, u64 entry) {
  bool jumped = frame == call->frame && entry != call->entry && bpf_ktime_get_ns() - call->jumped_at < kLongestJump;
  return (frame < call->frame || jumped) && may_be_within(call);
}

SEC("uprobe")
int on_call_begin(struct pt_regs* regs) {
  struct task_struct* task = bpf_get_current_task_btf();
  struct Thread* thread = thread_of(task);
  struct ProbedCall* call = bpf_task_storage_get(&probed_calls, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
  if (!call || !thread || !thread->span) return 0;
  u64 frame = PT_REGS_SP(regs);
  if (continues(call, frame, PT_REGS_IP(regs))) return 0;
  ONCE(call->frame) = 0;
  __sync_fetch_and_add(&call_counts.begun, 1);
  restart_span(task, thread);
  call->has_stacks = false;
  call->entry = PT_REGS_IP(regs);
  call->return_address = return_address_at_entry(regs, true);
  ONCE(call->frame) = frame;
  return 0;
}

SEC("uprobe")
int on_call_jump(struct pt_regs* regs) {
  struct ProbedCall* call = bpf_task_storage_get(&probed_calls, bpf_get_current_task_btf(), NULL, 0);
  if (call && call->frame == PT_REGS_SP(regs)) call->jumped_at = bpf_ktime_get_ns();
  return 0;
}

SEC("uprobe")
int on_call_end(struct pt_regs* regs) {
  struct task_struct* task = bpf_get_current_task_btf();
  struct Thread* thread = thread_of(task);
  struct ProbedCall* call = bpf_task_storage_get(&probed_calls, task, NULL, 0);
  if (!call || !thread || !thread->span) return 0;
  if (call->frame != PT_REGS_SP(regs) && call->frame != frame_that_returned(regs)) return 0;
  ONCE(call->frame) = 0;
  u64 now = bpf_ktime_get_ns();
  u64 length = now - thread->span_began;
  bool slow = length > settings.slow_call;
  if (slow || call->has_stacks) report_call(task, thread, now, slow);
  __sync_fetch_and_add(&call_counts.ended, 1);
  if (!slow) return 0;
  __sync_fetch_and_add(&call_counts.slow, 1);
  __sync_fetch_and_add(&call_counts.slow_ns, length);
  call_counts.longest_ns = max_u64(call_counts.longest_ns, length);
  return 0;
}
