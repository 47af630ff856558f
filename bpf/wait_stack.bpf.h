// Takes the stack of a chosen wait just after the switch that ends it. Only then is the thread's user memory mapped.
#pragma once

#include "kernel_work.bpf.h"
#include "quota.bpf.h"

// A record for one of these perf events makes its CPU interrupt itself, to wake a reader that is not there. Interrupts
// are off during a switch, so that happens at its very end, in the incoming thread.
struct {
  __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
  __uint(key_size, sizeof(u32));
  __uint(value_size, sizeof(u32));
} doorbells SEC(".maps");

// For the thread that is coming in.
static __always_inline void ask_for_stack(void* context, struct AbiCpu* cpu, u64 rival, u64 now) {
  cpu->rival = rival;
  cpu->wait_to_record = now;
  if (settings.has_doorbell &&
      bpf_perf_event_output(context, &doorbells, BPF_F_CURRENT_CPU, &cpu->rival, sizeof(u32))) {
    cpu->wait_to_record = 0;
    count_loss(kAbiWaitStackLost);
  }
}

static __always_inline void start_wait_record(struct task_struct* task, struct Thread* thread,
                                              struct Scratch* scratch) {
  struct AbiStack* record = start_record(kAbiWait, task, thread, scratch, bpf_ktime_get_ns());
  record->wait = thread->wait;
  record->task_state = thread->task_state & ~kStateInIowait;
  if (thread->task_state & kStateInIowait) record->flags |= kAbiInIowait;
  if (thread->blocked_chosen) record->flags |= kAbiBlockedChosen;
  if (thread->marked_wait == thread->wait.began) record->flags |= kAbiSpansSweep;
  describe_work(task, &record->work);
}

static __noinline void record_ended_wait(void* context, u64 ended, u64 rival) {
  struct task_struct* task = bpf_get_current_task_btf();
  struct Thread* thread = thread_of(task);
  // The kernel can skip a kprobe, and the next one then finds another thread.
  struct Scratch* scratch = thread && thread->span && thread->wait.ended == ended ? take_scratch() : NULL;
  if (!scratch) return;
  start_wait_record(task, thread, scratch);
  scratch->stack.subject = rival;
  find_throttling(task, &scratch->stack.wait, 0, scratch);
  take_kernel_stack(context, scratch);
  if (!send_own_record(task, scratch)) count_loss(kAbiWaitStackLost);
  release_scratch(scratch);
}

static __always_inline int after_switch(void* context) {
  struct AbiCpu* cpu = this_cpu();
  if (!cpu || !cpu->wait_to_record) return 0;
  u64 ended = cpu->wait_to_record;
  cpu->wait_to_record = 0;
  record_ended_wait(context, ended, cpu->rival);
  return 0;
}

HAS_SUCCESSOR(on_doorbell);
SEC("tp_btf/irq_work_entry")
int on_doorbell(void* context) {
  HAND_OVER(on_doorbell, context);
  return after_switch(context);
}

// Without a doorbell, a hook runs after every switch.
HAS_SUCCESSOR(on_resume);
SEC("tp_btf/sched_exit_tp")
int on_resume(void* context) {
  HAND_OVER(on_resume, context);
  return after_switch(context);
}

// For kernels before 6.16, on finish_task_switch.
HAS_SUCCESSOR(on_resume_probe);
SEC("kprobe")
int on_resume_probe(struct pt_regs* context) {
  HAND_OVER(on_resume_probe, context);
  return after_switch(context);
}
