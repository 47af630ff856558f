// Counts every switch and takes few stacks: whether a wait is worth one is decided at its end, by its length.
// Everything outside the __noinline functions runs on every switch of the machine.
#pragma once

#include "budget.bpf.h"
#include "kernel_work.bpf.h"
#include "quota.bpf.h"
#include "spans.bpf.h"
#include "wait_stack.bpf.h"

enum { kEarlyWakeReach = 1000000 };

static __noinline void review_scope_at_switch(struct task_struct* task, struct Thread* thread, u64 now) {
  struct Scratch* scratch = take_scratch();
  if (!scratch) return;
  review_scope(task, thread, scratch, now);
  release_scratch(scratch);
}

// At the last switch, and not at the exit tracepoint, so that tearing the process down is counted.
static __noinline void end_life(struct task_struct* task, struct Thread* thread, u64 now) {
  thread->wait.ended = 0;
  struct Scratch* scratch = take_scratch();
  if (!scratch) return;
  end_span(task, thread, scratch, now);
  release_scratch(scratch);
}

static __noinline void end_marked_wait(struct task_struct* task, struct Thread* thread) {
  struct AbiWait wait = thread->wait;
  wait.cpu = bpf_get_smp_processor_id();
  struct Scratch* scratch = take_scratch();
  if (scratch) {
    find_throttling(task, &wait, thread->marked_at, scratch);
    release_scratch(scratch);
  }
  thread->resumed = wait;
}

static __always_inline void begin_wait(struct Thread* thread, u32 state, u64 now) {
  thread->wait.began = now;
  thread->wait.woken = state ? 0 : now;
  thread->wait.ended = 0;
  thread->task_state = state;
  thread->blocked_chosen = false;
  if (state && thread->blocked_clock >= 0) thread->blocked_clock -= now;
}

static __always_inline void end_blocking(struct Thread* thread, u64 now) {
  thread->blocked_clock += now;
  thread->wait.woken = now;
}

static __always_inline u64 delay_of(struct Thread* thread) {
  s64 delay = ONCE(thread->wait.ended) - thread->wait.woken;
  return delay > 0 ? delay : 0;
}

static __always_inline void count_delay(struct AbiCpu* cpu, u64 delay) {
  const u64 bounds[kAbiDelayBounds] = PROFD_DELAY_BOUNDS_NS;
  cpu->delay_sum += delay;
#pragma unroll
  for (int bucket = 0; bucket < kAbiDelayBounds; bucket++) {
    if (delay <= bounds[bucket]) {
      cpu->delay_counts[bucket]++;
      return;
    }
  }
  cpu->delay_counts[kAbiDelayBounds]++;
}

// Gives the thread's span, or kAbiRivalOutsideScope.
static __always_inline u64 leave_cpu(struct task_struct* task, bool preempted, u64 now) {
  struct Thread* thread = thread_of(task);
  if (!thread) return kAbiRivalOutsideScope;
  if (changed_cgroup(task, thread)) review_scope_at_switch(task, thread, now);
  u64 span = thread->span;
  u32 state = preempted ? 0 : task->__state;
  if (state & TASK_DEAD) thread->dead = true;
  if (!span) return kAbiRivalOutsideScope;
  if (state & TASK_DEAD) {
    end_life(task, thread, now);
    return span;
  }
  begin_wait(thread, state, now);
  if (state && BPF_CORE_READ_BITFIELD(task, in_iowait)) thread->task_state |= kStateInIowait;
  return span;
}

static __always_inline void arrive_on_cpu(void* context, struct task_struct* task, u64 rival, u64 now) {
  struct Thread* thread = thread_of(task);
  if (!thread) return;
  if (changed_cgroup(task, thread)) review_scope_at_switch(task, thread, now);
  struct AbiCpu* cpu = this_cpu();
  if (!cpu || !thread->span || thread->wait.ended) return;
  if (thread->blocked_clock < 0) {
    bool overtaken = thread->woken_early + kEarlyWakeReach > thread->wait.began;
    end_blocking(thread, overtaken ? thread->wait.began : now);
  }
  thread->wait.ended = now;
  thread->runtime_at_arrival = task->se.sum_exec_runtime;
  count_delay(cpu, delay_of(thread));
  if (!settings.wait_stacks) return;

  u64 delay = delay_of(thread);  // read again, or the verifier would walk the rest once for each bucket
  if (thread->marked_wait == thread->wait.began) {
    end_marked_wait(task, thread);
    if (thread->stack_sent && !may_have_missed_trailer(task, thread, control.runtime_epoch)) return;
  } else if (!thread->blocked_chosen &&
             !(is_candidate(&thread->runnable_sieve, delay) && choose_candidate(task, thread, delay, now))) {
    return;
  }
  ask_for_stack(context, cpu, rival, now);
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempted, struct task_struct* prev, struct task_struct* next) {
  u64 now = bpf_ktime_get_ns();
  if (settings.counter_count) credit_counters(prev);
  u64 rival = prev->pid ? leave_cpu(prev, preempted, now) : 0;
  if (next->pid) arrive_on_cpu(ctx, next, rival, now);
  return 0;
}

static __noinline void record_waker(void* context, struct Thread* woken, u64 now) {
  struct AbiCpu* cpu = this_cpu();
  struct Scratch* scratch = cpu ? take_scratch() : NULL;
  if (!scratch) return;
  struct task_struct* task = bpf_get_current_task_btf();
  struct Thread* thread = thread_of(task);
  struct AbiStack* record = start_record(kAbiWaker, task, thread, scratch, now);
  record->subject = woken->span;
  record->wait = woken->wait;
  record->softirq = current_softirq(cpu);
  take_kernel_stack(context, scratch);
  bool bystander = stack_has_interrupt(scratch) || cpu->handler || task->pid == 0;
  // Without the kernel's addresses the stack cannot tell.
  if (!settings.interrupt_entries[0].size) bystander = in_interrupt(context, task, scratch);
  bool readable = !bystander && (is_kernel_thread(task) || belongs_in_scope(task, thread, scratch));
  if (readable) {
    describe_work(task, &record->work);
  } else {
    record->thread = (struct AbiThread){.kind = kAbiOutsideScope};
    record->flags = bystander ? kAbiBystander : 0;
    if (!bystander) record->kernel_depth = 0;
  }
  if (!send_own_record(readable ? task : NULL, scratch)) count_loss(kAbiWaitStackLost);
  release_scratch(scratch);
}

HAS_SUCCESSOR(on_waking);
// This runs in the waker, where sched_wakeup may run on the woken thread's CPU.
SEC("tp_btf/sched_waking")
int BPF_PROG(on_waking, struct task_struct* task) {
  HAND_OVER(on_waking, ctx);
  struct Thread* thread = thread_of(task);
  if (!thread || !thread->span) return 0;
  u64 now = bpf_ktime_get_ns();
  if (thread->blocked_clock >= 0) {
    thread->woken_early = now;
    return 0;
  }
  end_blocking(thread, max_u64(now, thread->wait.began));
  u64 length = thread->wait.woken - thread->wait.began;
  if (!settings.wait_stacks) return 0;
  // A wait that a sweep chose is booked whatever happens here, and so needs its waker.
  if (thread->marked_wait == thread->wait.began ||
      (is_candidate(&thread->blocked_sieve, length) && choose_candidate(task, thread, length, now))) {
    thread->blocked_chosen = true;
    record_waker(ctx, thread, now);
  }
  return 0;
}
