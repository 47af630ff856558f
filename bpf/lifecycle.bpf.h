// Starts threads' spans at fork and exec, and follows them between cgroups.
#pragma once

#include "notices.bpf.h"
#include "scheduler.bpf.h"

static __always_inline struct Thread* track_thread(struct task_struct* task) {
  counters_of(task, BPF_LOCAL_STORAGE_GET_F_CREATE);
  struct Thread* thread = create_thread(task);
  if (!thread) count_loss(kAbiThreadUntracked);
  return thread;
}

// For a span that began while its thread was not running. The hooks may be at work on another CPU, and what they
// have recorded since `now` stands.
static __always_inline void catch_up_with_state(struct task_struct* task, struct Thread* thread, u64 now) {
  u32 state = BPF_CORE_READ(task, __state);
  bool on_cpu = BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
  u64 arrived = ONCE(thread->wait.ended);
  if (!on_cpu && arrived && arrived <= now && !thread->wait.began) {
    begin_wait(thread, state, now);
    if (BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait)) thread->task_state |= kStateInIowait;
  } else if (on_cpu && !state && ONCE(thread->blocked_clock) < 0 && thread->wait.began < now) {
    end_blocking(thread, thread->wait.began);
    thread->wait.ended = now;
  }
}

// Only now can no sweep be looking at the thread.
SEC("tp_btf/sched_process_free")
int BPF_PROG(on_task_free, struct task_struct* task) {
  vacate_slot(task, /*only_dead=*/false);
  return 0;
}

SEC("tp_btf/task_newtask")
int BPF_PROG(on_fork, struct task_struct* child) {
  vacate_slot(child, /*only_dead=*/true);  // the kernel skips a hook that is already running on the CPU
  struct task_struct* current = bpf_get_current_task_btf();
  struct Thread* parent = thread_of(current);
  bool followed = parent && parent->following == kFollowed;
  if (settings.scope_kind == kAbiScopeProcess && !followed) return 0;
  struct Thread* thread = track_thread(child);
  struct Scratch* scratch = thread ? take_scratch() : NULL;
  if (!scratch) return 0;
  if (followed) thread->following = kFollowed;
  if (parent) {
    thread->executable = parent->executable;
    thread->invocation = parent->invocation;
  }
  u64 stack_pointer = stack_pointer_in(user_registers(child));
  thread->stack_top = stack_pointer != stack_pointer_in(user_registers(current)) ? stack_pointer
                      : parent                                                   ? parent->stack_top
                                                                                 : 0;
  u64 now = bpf_ktime_get_ns();
  review_scope(child, thread, scratch, now);
  thread->born = true;
  begin_wait(thread, 0, now);
  release_scratch(scratch);
  return 0;
}

static __always_inline void begin_program(struct task_struct* task, struct Thread* thread, struct Scratch* scratch,
                                          u64 now) {
  // The old span's last report has this time, which the scheduler has yet to add to its count.
  u64 booked_ahead = thread->span ? uncounted_runtime(thread, task->se.sum_exec_runtime, now) : 0;
  end_span(task, thread, scratch, now);
  thread->stack_top = 0;
  learn_program(task, thread, now);
  if (thread->following == kFollowedFromExec) thread->following = kFollowed;
  review_scope(task, thread, scratch, now);
  thread->born = true;
  thread->usage_before.running += booked_ahead;
  thread->runtime_at_arrival += booked_ahead;
}

// A name that was held for less gives way to the next. The first is inherited, and is not meant to last.
enum { kLeastFirstName = 10000000, kLeastLaterName = 250000 };

static __always_inline void end_name(struct task_struct* task, struct Thread* thread, struct Scratch* scratch,
                                     u64 now) {
  if (thread->renamed_at && now - thread->renamed_at < kLeastLaterName) return;
  bool lasted = thread->renamed_at || span_runtime(task, thread) + (s64)blocked_time(thread, now) > kLeastFirstName;
  thread->renamed_at = now;
  if (!lasted) return;
  // Anyone can rename without end, which must not cost others their stacks.
  if (ring_used() > settings.ring_size / 2 || !send_totals(task, thread, scratch, now, 0)) count_loss(kAbiNoticeLost);
}

// Here the thread still has its old name. An exec renames it too, at the point of no return.
SEC("tp_btf/task_rename")
int BPF_PROG(on_rename, struct task_struct* task) {
  struct Thread* thread = task->flags & PF_EXITING ? NULL : thread_of(task);
  struct Scratch* scratch = thread ? take_scratch() : NULL;
  if (!scratch) return 0;
  u64 now = bpf_ktime_get_ns();
  bool by_itself = task == bpf_get_current_task_btf();
  if (settings.counter_count && by_itself) credit_counters(task);
  if (by_itself && BPF_CORE_READ_BITFIELD_PROBED(task, in_execve)) {
    begin_program(task, thread, scratch, now);
  } else if (thread->span) {
    end_name(task, thread, scratch, now);
  }
  release_scratch(scratch);
  return 0;
}

enum { kBriefLife = 2000000 };

// A thread can be reaped, and so missed by a sweep, while it still waits for a CPU on which to make its last switch.
SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_thread_exit, struct task_struct* task) {
  struct Thread* thread = thread_of(task);
  if (!thread || !thread->span) return 0;
  // A brief thread's time can wait for the next sweep. A recording has none, but in a storm the room is for last
  // reports.
  bool can_wait = span_runtime(task, thread) < kBriefLife &&
                  (settings.scope_kind != kAbiScopeProcess || ring_used() > settings.ring_size / 4);
  struct Scratch* scratch = can_wait ? NULL : take_scratch();
  if (!scratch) return 0;
  if (settings.counter_count) credit_counters(task);
  send_totals(task, thread, scratch, bpf_ktime_get_ns(), 0);
  release_scratch(scratch);
  return 0;
}

// This fires once for a whole process, so its other threads need a sweep.
SEC("tp_btf/cgroup_attach_task")
int BPF_PROG(on_cgroup_move, struct cgroup* cgroup, const char* path, struct task_struct* task) {
  struct Thread* thread = thread_of(task);
  struct Scratch* scratch = thread ? take_scratch() : NULL;
  if (!scratch) return 0;
  u64 now = bpf_ktime_get_ns();
  u64 span_before = thread->span;
  review_scope(task, thread, scratch, now);
  if (thread->span) catch_up_with_state(task, thread, now);
  if (thread->span && thread->span == span_before && !send_totals(task, thread, scratch, now, 0)) {
    count_loss(kAbiNoticeLost);
  }
  if ((thread->span || span_before) && BPF_CORE_READ(task, signal, nr_threads) > 1) send_notice(kAbiSweepWanted, NULL);
  release_scratch(scratch);
  return 0;
}
