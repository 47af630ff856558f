// At the edge of each slice, one iterator reports every thread's totals and chooses among the waits in progress.
// Another takes the stacks of those; it can sleep, so the daemon runs it on a thread of its own.
#pragma once

#include "lifecycle.bpf.h"
#include "memory_totals.bpf.h"

enum { kMaxAncestors = 256 };
#define LONG_WAIT (10 * SECOND)  // has its stack taken whatever the budget

struct AncestorSearch {
  struct task_struct* task;
  s32 pid;
};

static long is_scope_process(u32 generation, struct AncestorSearch* search) {
  struct task_struct* task = search->task;
  search->pid = visible_pid(task);
  search->task = BPF_CORE_READ(task, real_parent);
  return search->pid == settings.scope_pid || search->pid == 0;
}

static __always_inline enum Following initial_following(struct task_struct* task) {
  if (settings.scope_from_exec) return visible_pid(task) == settings.scope_pid ? kFollowedFromExec : kNotFollowed;
  struct AncestorSearch search = {.task = BPF_CORE_READ(task, group_leader)};
  bpf_loop(kMaxAncestors, is_scope_process, &search, 0);
  return search.pid == settings.scope_pid ? kFollowed : kNotFollowed;
}

static __always_inline struct Thread* find_or_track(struct task_struct* task) {
  struct Thread* thread = thread_of(task);
  if (thread || task->flags & PF_EXITING) return thread;
  if (settings.scope_kind != kAbiScopeProcess) return track_thread(task);
  enum Following following = control.first_sweep ? initial_following(task) : kNotFollowed;
  thread = following != kNotFollowed ? track_thread(task) : NULL;
  if (thread) thread->following = following;
  return thread;
}

static __always_inline bool is_asked_again(struct Thread* thread) {
  u32* asked = &control.retakes[thread->span % kAbiRetakes];
  if (*asked != (u32)thread->span) return false;
  *asked = 0;
  return true;
}

static __always_inline void choose_open_wait(struct task_struct* task, struct Thread* thread, struct Scratch* scratch,
                                             u64 now) {
  struct AbiTotals* out = &scratch->totals;
  struct AbiWait wait = thread->wait;
  if (wait.ended || wait.began > now) return;
  if (thread->marked_wait != wait.began) {
    u64 length = now - wait.began;
    wait.threshold = 0;
    if (wait.began != thread->span_began && length < LONG_WAIT) {
      u64 process = process_slot(task);
      wait.threshold = wait_threshold(process, now);
      if (random_below(wait.threshold) >= length) return;
      pay_for_wait(process, now);
    }
    thread->stack_sent = false;
    thread->marked_threshold = wait.threshold;
    ONCE(thread->marked_wait) = wait.began;
  }
  out->open = wait;
  out->open.cpu = task->thread_info.cpu;
  out->open.threshold = thread->marked_threshold;
  find_throttling(task, &out->open, thread->marked_at, scratch);
  thread->marked_at = now;
  if (thread->stack_sent && (is_asked_again(thread) || missed_trailer(task, thread))) thread->stack_sent = false;
  if (!thread->stack_sent) out->flags |= kAbiStackWanted;
}

// May run twice for a task, when the reader's buffer fills.
SEC("iter/task")
int sweep_totals(struct bpf_iter__task* context) {
  struct task_struct* task = context->task;
  struct Thread* thread = task ? find_or_track(task) : NULL;
  struct Scratch* scratch = thread && !thread->dead ? take_scratch() : NULL;
  if (!scratch) return 0;
  u64 now = bpf_ktime_get_ns();
  if (!thread->span || changed_cgroup(task, thread)) review_scope(task, thread, scratch, now);
  if (thread->span) {
    catch_up_with_state(task, thread, now);
    fill_totals(task, thread, scratch, now);
    scratch->totals.resident = resident_of(task);
    if (settings.wait_stacks && !settings.slow_call) choose_open_wait(task, thread, scratch, now);
    bpf_seq_write(context->meta->seq, &scratch->totals, totals_size());
  }
  release_scratch(scratch);
  return 0;
}

// The function that was called before `return_address`, if it is one of those in which threads sleep, or 0.
static __always_inline u64 sleeping_callee(u64 return_address) {
  u64 callee = kernel_callee(return_address);
  return callee >= settings.scheduler_text_start && callee < settings.scheduler_text_end ? callee : 0;
}

// The kernel leaves those functions out of another task's stack, though only they tell a mutex from any other wait.
static __always_inline void take_sleeping_stack(struct task_struct* task, struct Scratch* scratch) {
  u64* frames = scratch->kernel;
  long bytes = bpf_get_task_stack(task, frames + 1, sizeof(scratch->kernel) - sizeof(u64), 0);
  u64 callee = bytes > 0 ? sleeping_callee(frames[1]) : 0;
  frames[0] = callee + 1;  // read as a return address
  set_kernel_depth(scratch,
                   callee ? bytes + sizeof(u64) : bpf_get_task_stack(task, frames, sizeof(scratch->kernel), 0));
}

SEC("iter.s/task")
int sweep_stacks(struct bpf_iter__task* context) {
  struct task_struct* task = context->task;
  struct Thread* thread = task ? thread_of(task) : NULL;
  if (!thread || !thread->span || thread->stack_sent) return 0;
  u64 began = thread->marked_wait;
  if (!is_still_waiting(thread, began)) return 0;
  bool has_room = !control.hold_stack_sweep && ring_used() < settings.ring_size / 2;
  struct Scratch* scratch = has_room ? take_scratch() : NULL;
  if (!scratch) {
    __sync_fetch_and_add(&counts.stacks_deferred, 1);
    return 0;
  }
  start_wait_record(task, thread, scratch);
  take_sleeping_stack(task, scratch);
  struct UserMemory memory = {.remote = task, .scratch = scratch};
  thread = send_record(task, &memory) ? thread_of(task) : NULL;  // not kept, for the reason given there
  if (thread && is_still_waiting(thread, began)) {
    thread->stack_sent = scratch->stack.user_state != kAbiUserMapLocked;
    if (!thread->stack_sent) __sync_fetch_and_add(&counts.stacks_locked, 1);
  }
  release_scratch(scratch);
  return 0;
}
