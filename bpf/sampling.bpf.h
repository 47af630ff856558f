// Takes a stack when a perf event fires.
#pragma once

#include "budget.bpf.h"
#include "kernel_work.bpf.h"
#include "spans.bpf.h"

static __always_inline bool is_under_cgroup(struct task_struct* task, u64 id) {
  struct cgroup* cgroup = cgroup_of(task);
  u32 depth = BPF_CORE_READ(cgroup, level);
  for (u32 level = 0; level <= depth && level < kMaxCgroupDepth; level++) {
    if (cgroup_id(cgroup_ancestor(cgroup, level)) == id) return true;
  }
  return false;
}

// The weight of this sample during a burst, or 0 to skip it. The deadline holds even if the daemon is stopped.
static __noinline u64 burst_weight(struct task_struct* task, u64 period, u64 now) {
  bool in_burst = now < control.burst_until && (!control.burst_pid || visible_pid(task) == control.burst_pid) &&
                  (!control.burst_cgroup || is_under_cgroup(task, control.burst_cgroup));
  u64 normal = control.normal_period;
  if (in_burst || period >= normal) return period;
  return random_below(normal) < period ? normal : 0;
}

// Software events such as page faults call us every time. Their rate jumps too fast for perf's own estimate of a
// period, so each stack stands for a run of events whose length was fixed before the run began.
static __always_inline u64 event_weight(struct AbiCpu* cpu, u64 now) {
  if (!cpu->event_run.left) {
    pay(&cpu->event_backlog, settings.event_interval, now);
    begin_event_run(&cpu->event_run, scarcity(cpu->event_backlog, now));
  }
  return sieve_event(&cpu->event_run);
}

static __always_inline bool wants_sample(struct task_struct* task, struct Thread* thread, struct AbiCpu* cpu,
                                         struct Scratch* scratch) {
  if (task->pid == 0) return settings.samples_time && current_softirq(cpu) >= 0 && interrupt_in_scope(task, NULL);
  return (thread && thread->span) || belongs_in_scope(task, thread, scratch) || works_for_scope(task);
}

// The kernel follows frame pointers, which skip the caller of a function that has its return address in a register.
static __always_inline void take_sampled_kernel_stack(struct bpf_perf_event_data* context, struct Scratch* scratch) {
  if (kAbiReturnColumn == kAbiProgramCounter) return take_kernel_stack(context, scratch);
  u64* frames = scratch->kernel;
  long bytes = bpf_get_stack(context, frames + 1, sizeof(scratch->kernel) - sizeof(u64), 0);
  u64 link = bytes > (long)sizeof(u64) ? kernel_link_register(context) : 0;
  if (!link || link == frames[2]) return take_kernel_stack(context, scratch);
  frames[0] = frames[1];
  frames[1] = link - 1;  // as arch::IsFromLinkRegister has it
  set_kernel_depth(scratch, bytes + sizeof(u64));
}

static __always_inline void sample(struct bpf_perf_event_data* context, struct AbiCpu* cpu, struct Scratch* scratch) {
  struct task_struct* task = bpf_get_current_task_btf();
  struct Thread* thread = thread_of(task);
  u64 now = bpf_ktime_get_ns();
  if (thread && changed_cgroup(task, thread)) review_scope(task, thread, scratch, now);
  if (!wants_sample(task, thread, cpu, scratch) || !admit_stack(task, true)) return;
  u64 weight = context->sample_period;
  barrier_var(weight);  // or one load would serve both, which the verifier refuses
  if (settings.samples_time) weight = control.timer_weight;
  if (settings.event_interval) weight = event_weight(cpu, now);
  if (control.burst_until) weight = burst_weight(task, weight, now);
  if (!weight) return;

  struct AbiStack* record = start_record(kAbiSample, task, thread, scratch, now);
  record->weight = weight;
  record->softirq = current_softirq(cpu);
  describe_work(task, &record->work);
  take_sampled_kernel_stack(context, scratch);
  if (!send_own_record(task, scratch)) count_loss(kAbiSampleRingFull);
}

HAS_SUCCESSOR(on_sample);
SEC("perf_event")
int on_sample(struct bpf_perf_event_data* context) {
  HAND_OVER(on_sample, context);
  struct AbiCpu* cpu = this_cpu();
  if (!cpu) return 0;
  struct Scratch* scratch = take_scratch();
  if (!scratch) {
    count_loss(kAbiSampleNested);
    return 0;
  }
  sample(context, cpu, scratch);
  release_scratch(scratch);
  return 0;
}
