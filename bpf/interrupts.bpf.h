// Times hard-interrupt handlers, which a timer cannot sample, and tells whether a hook was called by an interrupt.
#pragma once

#include "stack_record.bpf.h"

// The daemon removes those that have gone quiet, as interrupts move between CPUs and devices come and go.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __type(key, struct AbiHandlerKey);
  __type(value, struct AbiHandlerTime);
} handler_times SEC(".maps");

struct thread_info___counted {
  u64 preempt_count;
} __attribute__((preserve_access_index));

struct task_struct___queued {
  struct thread_info___counted thread_info;
  struct {
    struct cfs_rq___queued {
      struct rq* rq;
    } __attribute__((preserve_access_index)) * cfs_rq;
  } __attribute__((preserve_access_index)) se;
} __attribute__((preserve_access_index));

// The kernel's own word on what this CPU is doing. It is with the thread, or a per-CPU variable as the run queue is.
VERIFIED_ONCE u32 read_preempt_count(void) {
  struct task_struct___queued* current = (void*)bpf_get_current_task_btf();
  if (bpf_core_field_exists(current->thread_info.preempt_count)) return current->thread_info.preempt_count;
  u32 count = 0;
  if (bpf_core_field_exists(struct cfs_rq___queued, rq)) {
    bpf_probe_read_kernel(&count, sizeof(count), (void*)address_of(current->se.cfs_rq->rq) + settings.queue_to_count);
  }
  return count;
}

// The vector, kAbiSomeSoftirq, or -1. A softirq can be preempted on a real-time kernel, hence the check of the task.
static __always_inline s32 current_softirq(struct AbiCpu* cpu) {
  enum { kServingSoftirq = 1 << 8 };
  if (!settings.softirq_hooks) return read_preempt_count() & kServingSoftirq ? kAbiSomeSoftirq : -1;
  return cpu->softirq_task == bpf_get_current_task() ? cpu->softirq : -1;
}

static long find_interrupt_entry(u32 depth, struct Scratch** scratch) {
  u64 index = depth;
  barrier_var(index);
  if (index >= kAbiMaxKernelDepth) return 1;
  u64 address = (*scratch)->kernel[index];
#pragma unroll
  for (u32 i = 0; i < kAbiInterruptEntries; i++) {
    u64 size = settings.interrupt_entries[i].size;
    if (!size || address - settings.interrupt_entries[i].address >= size) continue;
    (*scratch)->stack.flags |= kAbiBystander;
    return 1;
  }
  return 0;
}

// Whether the kernel stack in `scratch` passes through an interrupt's entry. Flags the record if so.
static __always_inline bool stack_has_interrupt(struct Scratch* scratch) {
  bpf_loop(scratch->stack.kernel_depth, find_interrupt_entry, &scratch, 0);
  if (settings.interrupt_entries[1].size && is_known_interrupt(user_registers(bpf_get_current_task_btf()))) {
    scratch->stack.flags |= kAbiBystander;
  }
  return scratch->stack.flags & kAbiBystander;
}

// Whether the current task did not itself call the tracepoint. Takes a stack only where nothing cheaper can tell.
static __noinline bool in_interrupt(void* context, struct task_struct* current, struct Scratch* scratch) {
  struct AbiCpu* cpu = this_cpu();
  if (!cpu || cpu->handler || current_softirq(cpu) >= 0 || current->pid == 0) return true;
  // An interrupt of kernel mode moves to a stack of its own.
  u64 here = address_of(context);
  if (here < address_of(current->stack) || here > address_of(user_registers(current))) return true;
  if (is_kernel_thread(current) || is_in_system_call(user_registers(current))) return false;
  // From user mode, an interrupt and a page fault look alike.
  if (!settings.interrupt_entries[0].size) return true;
  scratch->stack.flags = 0;
  take_kernel_stack(context, scratch);
  return stack_has_interrupt(scratch);
}

// Interrupts count where they hit a thread in scope or, if kernel threads are in scope, an idle CPU.
static __always_inline bool interrupt_in_scope(struct task_struct* current, struct Thread* thread) {
  if (settings.scope_kind == kAbiScopeMachine || (thread && thread->span)) return true;
  return settings.scope_kind == kAbiScopeCgroups && settings.scope_kernel_threads && is_kernel_thread(current);
}

// Only where the count cannot be read, or stacks have no names to tell the vector by.
SEC("tp_btf/softirq_entry")
int BPF_PROG(on_softirq_entry, unsigned int vector) {
  struct AbiCpu* cpu = this_cpu();
  if (!cpu) return 0;
  cpu->softirq = vector;
  cpu->softirq_task = bpf_get_current_task();
  return 0;
}

SEC("tp_btf/softirq_exit")
int BPF_PROG(on_softirq_exit) {
  struct AbiCpu* cpu = this_cpu();
  if (cpu) cpu->softirq_task = 0;
  return 0;
}

SEC("tp_btf/irq_handler_entry")
int BPF_PROG(on_handler_entry, int irq, struct irqaction* action) {
  struct AbiCpu* cpu = this_cpu();
  if (!cpu || (kUntimedHandlers != 0 && action->flags & kUntimedHandlers)) return 0;
  cpu->handler = address_of(action->handler);
  cpu->handler_began = bpf_ktime_get_ns();
  return 0;
}

SEC("tp_btf/irq_handler_exit")
int BPF_PROG(on_handler_exit, int irq, struct irqaction* action) {
  struct AbiCpu* cpu = this_cpu();
  if (!cpu || !cpu->handler) return 0;
  u64 began = cpu->handler_began;
  struct AbiHandlerTime time = {.total = bpf_ktime_get_ns() - began, .first_run = began, .last_run = began};
  struct AbiHandlerKey key = {.handler = cpu->handler, .irq = irq, .cpu = bpf_get_smp_processor_id()};
  cpu->handler = 0;
  struct task_struct* current = bpf_get_current_task_btf();
  struct Thread* thread = thread_of(current);
  if (!interrupt_in_scope(current, thread)) return 0;

  struct AbiHandlerTime* known = bpf_map_lookup_elem(&handler_times, &key);
  if (known) {
    known->total += time.total;
    known->last_run = began;
  } else {
    bpf_probe_read_kernel_str(time.name, sizeof(time.name), BPF_CORE_READ(action, name));
    if (bpf_map_update_elem(&handler_times, &key, &time, BPF_NOEXIST)) return 0;
  }
  if (thread) thread->hardirq += time.total;
  return 0;
}

// Where there is a PMU, these stacks divide a handler's measured time among the functions that it calls.
SEC("perf_event")
int on_nmi(struct bpf_perf_event_data* context) {
  struct AbiCpu* cpu = this_cpu();
  struct task_struct* current = bpf_get_current_task_btf();
  if (!cpu || !cpu->handler || !interrupt_in_scope(current, thread_of(current))) return 0;
  struct Scratch* scratch = take_scratch();
  if (!scratch) return 0;
  start_record(kAbiNmiSample, current, NULL, scratch, bpf_ktime_get_ns())->subject = cpu->handler;
  take_kernel_stack(context, scratch);
  send_own_record(NULL, scratch);
  release_scratch(scratch);
  return 0;
}
