// What is kept for each thread, and who it is.
#pragma once

#include "cgroups.bpf.h"

enum Following { kNotFollowed, kFollowedFromExec, kFollowed };

enum { kStateInIowait = 1 << 30 };  // in task_state, beside the kernel's own bits

// Created at fork or by a sweep, never under a run-queue lock. What a switch touches comes first.
struct Thread {
  u64 span;  // 0 while the thread is out of scope
  // The time spent blocked, minus the clock while it is blocked, and so negative then.
  // Being one word, it can be read from another CPU at any moment.
  s64 blocked_clock;
  u64 runtime_at_arrival;
  struct AbiSieve blocked_sieve;
  struct AbiSieve runnable_sieve;
  u64 marked_wait;  // `began` of the wait that a sweep chose
  u64 cgroup;       // the address of the one that the scope was decided for
  u32 task_state;
  bool blocked_chosen;
  bool stack_sent;  // of the marked wait
  u8 first_stacks;  // of its span, up to a few
  bool dead;
  struct AbiWait wait;  // the latest; it has ended if the thread is on a CPU

  u64 woken_early;  // a wake-up that overtook the switch
  u64 marked_threshold;
  u64 marked_at;  // the last sweep that reported the marked wait
  struct AbiWait resumed;
  u64 span_began;
  struct AbiUsage usage_before;
  u64 booked_cgroup;  // the id of the one that it was in at its last report
  u64 renamed_at;     // 0 while it has the name that its span began with
  u64 hardirq;
  u64 stack_top;  // the stack pointer that clone gave it
  u64 executable;
  u64 invocation;
  s32 pid;
  s32 tid;
  u16 following;
  bool born;          // the span began with a fork or an exec
  u32 runtime_epoch;  // at its last stack
  u64 runtime_hint;
  u32 claim;          // whose stack is about to be taken
  u32 claimed_pages;  // 0 for the stack that set off the OOM killer
};

struct {
  __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __type(key, int);
  __type(value, struct Thread);
} threads SEC(".maps");

// Reaching task storage takes a call at every switch, and an allocation for every thread. So a thread lives in the slot
// that its address gives, if that was free when it was first seen. It stays there until the kernel frees the task.
struct ThreadSlot {
  u64 owner;
  struct Thread thread;
} __attribute__((aligned(64)));

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(map_flags, BPF_F_MMAPABLE);  // which aligns it
  __type(key, u32);
  __type(value, struct ThreadSlot);
} thread_slots SEC(".maps");

static __always_inline struct ThreadSlot* slot_at(u64 address) {
  u32 index = (address * 0x9e3779b97f4a7c15 >> 40) & (settings.thread_slots - 1);
  return bpf_map_lookup_elem(&thread_slots, &index);
}

static __always_inline struct Thread* thread_of(struct task_struct* task) {
  u64 address = address_of(task);
  struct ThreadSlot* slot = slot_at(address);
  return slot && slot->owner == address ? &slot->thread : bpf_task_storage_get(&threads, task, NULL, 0);
}

// For a task that has no Thread yet. NULL if the kernel is out of memory.
static __always_inline struct Thread* create_thread(struct task_struct* task) {
  u64 address = address_of(task);
  struct ThreadSlot* slot = slot_at(address);
  u64 owner = slot ? __sync_val_compare_and_swap(&slot->owner, 0, address) : 0;
  if (slot && (!owner || owner == address)) return &slot->thread;
  return bpf_task_storage_get(&threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

// With `only_dead`, spares a thread that has yet to make its last switch.
static __always_inline void vacate_slot(struct task_struct* task, bool only_dead) {
  u64 address = address_of(task);
  struct ThreadSlot* slot = slot_at(address);
  if (!slot || slot->owner != address || (only_dead && !slot->thread.dead)) return;
  __builtin_memset(&slot->thread, 0, sizeof(slot->thread));
  __sync_lock_test_and_set(&slot->owner, 0);
}

static __always_inline bool is_still_waiting(struct Thread* thread, u64 began) {
  return ONCE(thread->wait.began) == began && !ONCE(thread->wait.ended);
}

enum { kMaxPidLevels = 33 };

struct PidSearch {
  struct pid* pid;
  s32 number;
};

static long match_pid_level(u32 level, struct PidSearch* search) {
  struct pid* pid = search->pid;
  struct upid* entry = (void*)((char*)&pid->numbers + level * bpf_core_type_size(struct upid));
  if (BPF_CORE_READ(entry, ns, ns.inum) != settings.pid_namespace) return 0;
  search->number = BPF_CORE_READ(entry, nr);
  return 1;
}

VERIFIED_ONCE s32 visible_number(u64 address) {
  struct pid* pid = (struct pid*)address;
  struct PidSearch search = {.pid = pid};
  bpf_loop(min_u64(BPF_CORE_READ(pid, level) + 1, kMaxPidLevels), match_pid_level, &search, 0);
  return search.number;
}

// In the daemon's pid namespace; 0 for a thread outside it.
static __always_inline s32 visible_tid(struct task_struct* task) {
  return visible_number((u64)BPF_CORE_READ(task, thread_pid));
}

static __always_inline s32 visible_pid(struct task_struct* task) {
  return visible_tid(BPF_CORE_READ(task, group_leader));
}

static __always_inline struct kthread* kthread_of(struct task_struct* task) {
  return BPF_CORE_READ(task, worker_private);
}

// The kernel pads a name with zeros. `name` must be aligned.
static __always_inline void read_name(struct task_struct* task, char* name) {
  ((u64*)name)[0] = ((u64*)task->comm)[0];
  ((u64*)name)[1] = ((u64*)task->comm)[1];
}

static __always_inline void read_process_name(struct task_struct* task, char* name) {
  read_name(task->group_leader, name);
}

// `thread` may be NULL.
static __noinline void identify(struct task_struct* task, struct Thread* thread, struct AbiThread* out,
                                struct Scratch* scratch) {
  __builtin_memset(out, 0, sizeof(*out));
  if (task->pid == 0) {
    out->kind = kAbiIdleThread;
    return;
  }
  out->cgroup = announce_cgroup_of(task, scratch);
  if (thread && thread->span) {  // the ids are kept because a dying thread has given them back
    out->span = thread->span;
    out->pid = thread->pid;
    out->tid = thread->tid;
    out->executable = thread->executable;
    out->invocation = thread->invocation;
  } else {
    out->pid = visible_pid(task);
    out->tid = visible_tid(task);
  }
  read_name(task, out->names);
  if (!is_kernel_thread(task)) {
    read_process_name(task, out->names + kAbiCommSize);
    return;
  }
  out->kind = kAbiKernelThread;
  const char* full_name = BPF_CORE_READ(kthread_of(task), full_name);
  if (full_name) bpf_probe_read_kernel_str(out->names, kAbiNamesSize, full_name);
}

// `thread` may be NULL.
static __always_inline bool belongs_in_scope(struct task_struct* task, struct Thread* thread, struct Scratch* scratch) {
  if (settings.scope_kind == kAbiScopeMachine) return true;
  if (settings.scope_kind == kAbiScopeProcess) return thread && thread->following == kFollowed;
  return (settings.scope_kernel_threads && is_kernel_thread(task)) || task_in_scope(task, scratch);
}
