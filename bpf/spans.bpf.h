// A span is a stretch of a thread's life in scope, as one program. Its totals only grow, so a report can be
// repeated or missed without harm.
#pragma once

#include "counters.bpf.h"
#include "exec.bpf.h"

__u64 last_span = 0;

// Last reports, by span.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(key_size, sizeof(u64));
} spilled_totals SEC(".maps");

static __always_inline struct AbiUsage usage_of(struct task_struct* task) {
  return (struct AbiUsage){
      .running = task->se.sum_exec_runtime,
      .user_ticks = task->utime,
      .system_ticks = task->stime,
      .voluntary_switches = task->nvcsw,
      .involuntary_switches = task->nivcsw,
      .migrations = task->se.nr_migrations,
  };
}

// The thread starts out as running. Those outside our pid namespace get no span: no sweep would find them.
static __noinline void begin_span(struct task_struct* task, struct Thread* thread, u64 now) {
  bool sees_all = settings.pid_namespace == FIRST_PID_NAMESPACE;
  thread->pid = sees_all ? task->tgid : visible_pid(task);
  thread->tid = sees_all ? task->pid : visible_tid(task);
  if (thread->tid == 0) return;
  if (!thread->invocation) learn_program(task, thread, 0);
  thread->span_began = now;
  thread->usage_before = usage_of(task);
  thread->runtime_at_arrival = task->se.sum_exec_runtime;
  thread->renamed_at = 0;
  thread->born = false;
  thread->blocked_clock = 0;
  thread->hardirq = 0;
  thread->wait = (struct AbiWait){.ended = now};
  thread->resumed = (struct AbiWait){};
  thread->marked_wait = 0;
  thread->first_stacks = 0;
  struct ThreadCounters* counters = counters_of(task, 0);
  if (counters) __builtin_memset(counters, 0, sizeof(*counters));
  ONCE(thread->span) = __sync_fetch_and_add(&last_span, 1) + 1;
}

static __always_inline u64 totals_size(void) {
  return offsetof(struct AbiTotals, counters) + settings.counter_count * sizeof(struct AbiCounter);
}

// The scheduler brings a running thread's time up to date only once a tick.
static __always_inline u64 uncounted_runtime(struct Thread* thread, u64 runtime, u64 now) {
  u64 arrived = ONCE(thread->wait.ended);
  s64 uncounted = (now - arrived) - (runtime - thread->runtime_at_arrival);
  return arrived && uncounted > 0 ? min_u64(uncounted, settings.tick) : 0;
}

static __always_inline u64 blocked_time(struct Thread* thread, u64 now) {
  s64 blocked = ONCE(thread->blocked_clock);
  return blocked < 0 ? blocked + max_u64(now, thread->wait.began) : blocked;
}

static __always_inline s64 span_runtime(struct task_struct* task, struct Thread* thread) {
  return task->se.sum_exec_runtime - thread->usage_before.running;
}

// For the last report of a thread. Its leader speaks for a process.
static __always_inline u64 end_of_process(struct task_struct* task, struct Thread* thread) {
  if (thread->tid != thread->pid || !process_is_ending(task)) return 0;
  return kAbiProcessEnded | (u64)(u16)task->signal->group_exit_code << kAbiStatusShift;
}

static __noinline void fill_totals(struct task_struct* task, struct Thread* thread, struct Scratch* scratch, u64 now) {
  struct AbiTotals* out = &scratch->totals;
  out->header = header_of(kAbiTotals, now);
  out->blocked = blocked_time(thread, now);
  out->usage = usage_of(task);
  out->usage.running += uncounted_runtime(thread, out->usage.running, now) - thread->usage_before.running;
  out->usage.user_ticks -= thread->usage_before.user_ticks;
  out->usage.system_ticks -= thread->usage_before.system_ticks;
  out->usage.voluntary_switches -= thread->usage_before.voluntary_switches;
  out->usage.involuntary_switches -= thread->usage_before.involuntary_switches;
  out->usage.migrations -= thread->usage_before.migrations;
  out->span_began = thread->span_began;
  out->hardirq = thread->hardirq;
  out->flags = (thread->born ? kAbiSpanBorn : 0) | (thread->dead ? end_of_process(task, thread) : 0);
  out->open = thread->wait;
  out->open.cpu = task->thread_info.cpu;
  out->open.threshold = thread->marked_threshold;
  if (out->open.ended || out->open.began != thread->marked_wait) out->open = (struct AbiWait){};
  out->resumed = thread->resumed;
  out->resident = (struct AbiResident){};
  struct ThreadCounters* counters = counters_of(task, 0);
  if (counters) {
    __builtin_memcpy(out->counters, counters, sizeof(*counters));
  } else if (settings.counter_count) {
    __builtin_memset(out->counters, 0, sizeof(out->counters));
  }
  identify(task, thread, &out->thread, scratch);
  // A move is reported just after it, and the time before it belongs to the old cgroup.
  u64 cgroup = out->thread.cgroup;
  if (thread->booked_cgroup) out->thread.cgroup = thread->booked_cgroup;
  thread->booked_cgroup = cgroup;
}

// False if the ring has no room.
static __always_inline bool send_totals(struct task_struct* task, struct Thread* thread, struct Scratch* scratch,
                                        u64 now, u64 flags) {
  fill_totals(task, thread, scratch, now);
  scratch->totals.flags |= flags;
  return bpf_ringbuf_output(&ring, &scratch->totals, totals_size(), wake_flag()) == 0;
}

static __always_inline void end_span(struct task_struct* task, struct Thread* thread, struct Scratch* scratch,
                                     u64 now) {
  if (!thread->span) return;
  if (!send_totals(task, thread, scratch, now, kAbiSpanEnded) &&
      !spill(&spilled_totals, thread->span, &scratch->totals)) {
    count_loss(kAbiTotalsLost);
  }
  thread->span = 0;
}

// Begins or ends the span if the thread has come into scope or left it.
static __noinline void review_scope(struct task_struct* task, struct Thread* thread, struct Scratch* scratch, u64 now) {
  thread->cgroup = address_of(cgroup_of(task));
  if (!belongs_in_scope(task, thread, scratch)) {
    end_span(task, thread, scratch, now);
  } else if (!thread->span && !thread->dead) {
    thread->booked_cgroup = announce_cgroup_of(task, scratch);
    begin_span(task, thread, now);
  }
}

static __always_inline bool changed_cgroup(struct task_struct* task, struct Thread* thread) {
  return settings.scope_kind == kAbiScopeCgroups && thread->cgroup != address_of(cgroup_of(task));
}
