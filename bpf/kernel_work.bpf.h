// Follows workqueue and kthread_worker items from whoever queues them to the worker that runs them.
#pragma once

#include "interrupts.bpf.h"

enum {
  kMaxChain = 8,  // of work that queues work; an item that keeps itself going is no longer its starter's doing
  // An item is shared when two processes queue it this close together, and for this long afterwards.
  kSharedWindow = SECOND / 4,
};

struct Origin {
  struct AbiCause cause;
  u32 chain;
  u32 followed;  // the cause is in scope
};

struct Item {
  struct Origin origin;
  u64 function;
  u64 submitted_at;  // the last time by a process, and by which
  u64 submitter;
  u64 shared_until;
  bool armed;   // `origin` started the timer of this delayed item
  bool queued;  // `origin` is that of the next run
};

struct RunningWork {
  u64 item;  // 0 between items
  u64 began;
  u64 function;
  struct Origin origin;
  char workqueue[kAbiLabelSize];
};

struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __type(key, u64);
  __type(value, struct Item);
} items SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __type(key, int);
  __type(value, struct RunningWork);
} running_work SEC(".maps");

static __always_inline struct RunningWork* work_of(struct task_struct* task) {
  struct RunningWork* work = is_kernel_thread(task) ? bpf_task_storage_get(&running_work, task, NULL, 0) : NULL;
  return work && work->item ? work : NULL;
}

// An item can turn out to be shared while it runs.
static __always_inline bool is_shared(struct RunningWork* work) {
  u64 address = work->item;
  struct Item* item = bpf_map_lookup_elem(&items, &address);
  return item && item->shared_until > work->began;
}

static __noinline void describe_work(struct task_struct* task, struct AbiWork* out) {
  struct RunningWork* work = work_of(task);
  if (!work) return;
  out->function = work->function;
  out->cause = is_shared(work) ? (struct AbiCause){.kind = kAbiCauseShared} : work->origin.cause;
  __builtin_memcpy(out->workqueue, work->workqueue, sizeof(out->workqueue));
}

static __always_inline bool works_for_scope(struct task_struct* task) {
  struct RunningWork* work = work_of(task);
  return work && work->origin.followed;
}

// Returns what tells the submitting process from others, or 0 if there is none.
static __noinline u64 find_origin(void* context, struct Origin* origin, struct Scratch* scratch) {
  struct task_struct* current = bpf_get_current_task_btf();
  if (in_interrupt(context, current, scratch)) return 0;
  if (is_kernel_thread(current)) {
    struct RunningWork* work = work_of(current);
    if (!work || work->origin.chain >= kMaxChain) return 0;
    *origin = work->origin;
    origin->chain++;
    if (is_shared(work)) origin->cause = (struct AbiCause){.kind = kAbiCauseShared};
    return origin->cause.pid;
  }
  s32 pid = visible_pid(current);
  if (belongs_in_scope(current, thread_of(current), scratch)) {
    origin->followed = true;
    origin->cause.kind = kAbiCauseProcess;
    origin->cause.pid = pid;
    origin->cause.cgroup = announce_cgroup_of(current, scratch);
    read_process_name(current, origin->cause.process);
  }
  return pid ? pid : -current->tgid;
}

static __always_inline void note_submitter(struct Item* item, u64 submitter) {
  u64 now = bpf_ktime_get_ns();
  if (item->submitter && item->submitter != submitter && now - item->submitted_at < kSharedWindow) {
    item->shared_until = now + kSharedWindow;
  }
  item->submitter = submitter;
  item->submitted_at = now;
}

enum Submission { kQueued, kQueuedFresh, kTimerStarted };

static __always_inline bool is_queued_by_timer(u64 address) {
  struct AbiCpu* cpu = this_cpu();
  s64 early = BPF_CORE_READ((struct delayed_work*)address, timer.expires) - bpf_jiffies64();
  return cpu && early <= 0 && current_softirq(cpu) >= 0;
}

static __noinline void note_submission(void* context, u64 address, u64 function, enum Submission how) {
  struct Item* item = bpf_map_lookup_elem(&items, &address);
  if (item && item->function == function && item->armed && how != kTimerStarted && is_queued_by_timer(address)) {
    item->armed = false;
    item->queued = true;
    return;
  }
  struct Scratch* scratch = take_scratch();
  if (!scratch) {
    if (item) item->queued = item->armed = false;  // or this run would get the cause of the last
    return;
  }
  struct Item next = {.origin.cause.kind = kAbiCauseUnknown, .function = function};
  u64 submitter = find_origin(context, &next.origin, scratch);
  release_scratch(scratch);

  struct RunningWork* running = work_of(bpf_get_current_task_btf());
  if (how == kTimerStarted && running && running->item == address) {  // a poller, whoever first started it
    next.origin = (struct Origin){.cause.kind = kAbiCauseUnknown};
    submitter = 0;
  }
  next.armed = how == kTimerStarted;
  next.queued = !next.armed;
  if (item && item->function == function && how != kQueuedFresh) {
    next.submitter = item->submitter;
    next.submitted_at = item->submitted_at;
    next.shared_until = item->shared_until;
  }
  if (submitter) note_submitter(&next, submitter);
  if (item) {
    *item = next;
  } else {
    bpf_map_update_elem(&items, &address, &next, BPF_ANY);
  }
}

// INIT_WORK leaves a pool id of all ones, which covers these bits in every layout. Such an item is new, even if it
// has the address of one that was freed.
static __always_inline bool has_never_run(struct work_struct* work) {
  return (work->data.counter >> 21 & 0x7fff) == 0x7fff;
}

// Queueing an item that is already pending reaches no tracepoint, and writers that take turns on a loop device can hide
// behind one another in that way for seconds. Their requests give them away.
// A loop device has one item for each I/O cgroup, on a workqueue of the device's name.
struct LoopClient {
  char device[16];
  u64 io_cgroup;
};

struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 512);
  __type(key, struct LoopClient);
  __type(value, u64);
} loop_items SEC(".maps");

enum cgroup_subsys_id___io { io_cgrp_id___io };

// False unless `name` is a loop device's and a process is calling.
static __always_inline bool find_loop_client(const char* name, struct LoopClient* client) {
  struct task_struct* current = bpf_get_current_task_btf();
  if (is_kernel_thread(current)) return false;
  bpf_probe_read_kernel_str(client->device, sizeof(client->device), name);
  if (bpf_strncmp(client->device, 4, "loop")) return false;
  if (bpf_core_enum_value_exists(enum cgroup_subsys_id___io, io_cgrp_id___io)) {
    struct css_set* set = BPF_CORE_READ(current, cgroups);
    u64* states = (u64*)&set->subsys;
    bpf_probe_read_kernel(&client->io_cgroup, sizeof(u64),
                          states + bpf_core_enum_value(enum cgroup_subsys_id___io, io_cgrp_id___io));
  }
  struct AbiCpu* cpu = this_cpu();
  return cpu && !cpu->handler && current_softirq(cpu) < 0;
}

SEC("tp_btf/block_rq_issue")
int BPF_PROG(on_block_request, struct request* request) {
  enum { kLoopMajor = 7 };
  if (request->q->disk->major != kLoopMajor) return 0;
  struct LoopClient client = {};
  if (!find_loop_client(BPF_CORE_READ(request, q, disk)->disk_name, &client)) return 0;
  u64* address = bpf_map_lookup_elem(&loop_items, &client);
  struct Item* item = address ? bpf_map_lookup_elem(&items, address) : NULL;
  if (!item) return 0;
  struct task_struct* current = bpf_get_current_task_btf();
  s32 pid = visible_pid(current);
  note_submitter(item, pid ? pid : -current->tgid);
  return 0;
}

SEC("tp_btf/workqueue_queue_work")
int BPF_PROG(on_queue_work, int requested_cpu, struct pool_workqueue* pool, struct work_struct* work) {
  struct LoopClient client = {};
  if (find_loop_client(BPF_CORE_READ(pool, wq)->name, &client)) {
    u64 address = address_of(work);
    bpf_map_update_elem(&loop_items, &client, &address, BPF_ANY);
  }
  note_submission(ctx, address_of(work), address_of(work->func), has_never_run(work) ? kQueuedFresh : kQueued);
  return 0;
}

SEC("tp_btf/sched_kthread_work_queue_work")
int BPF_PROG(on_queue_kthread_work, struct kthread_worker* worker, struct kthread_work* work) {
  note_submission(ctx, address_of(work), address_of(work->func), BPF_CORE_READ(work, worker) ? kQueued : kQueuedFresh);
  return 0;
}

// Delayed work is queued by its timer. Its cause is whoever started that.
SEC("tp_btf/timer_start")
int BPF_PROG(on_timer_start, struct timer_list* timer) {
  if ((u64)timer->function != settings.delayed_work_timer) return 0;
  u64 address = address_of(timer) - (u64)bpf_core_field_offset(struct delayed_work, timer);
  note_submission(ctx, address, (u64)BPF_CORE_READ((struct work_struct*)address, func), kTimerStarted);
  return 0;
}

struct bdi_writeback___cgroup {
  struct delayed_work dwork;
  struct cgroup_subsys_state* memcg_css;
} __attribute__((preserve_access_index));

// Writeback flushes everyone's pages, whoever set it off. Only a cgroup's own flusher has a cause.
static __noinline void find_writeback_origin(u64 item, struct Origin* origin) {
  *origin = (struct Origin){.cause.kind = kAbiCauseUnknown};
  if (!bpf_core_field_exists(struct bdi_writeback___cgroup, memcg_css)) return;
  struct bdi_writeback___cgroup* flusher = (void*)(item - bpf_core_field_offset(struct bdi_writeback___cgroup, dwork));
  struct cgroup* cgroup = BPF_CORE_READ(flusher, memcg_css, cgroup);
  if (BPF_CORE_READ(cgroup, level) == 0 || BPF_CORE_READ(cgroup, root, hierarchy_id) != 0) return;
  struct Scratch* scratch = take_scratch();
  if (!scratch) return;
  if (settings.scope_kind == kAbiScopeMachine || cgroup_in_scope(cgroup, scratch)) {
    origin->cause = (struct AbiCause){.kind = kAbiCauseCgroup, .cgroup = announce_any_cgroup(cgroup, scratch)};
    origin->followed = true;
  }
  release_scratch(scratch);
}

static __noinline void begin_work(u64 address, u64 function) {
  struct task_struct* current = bpf_get_current_task_btf();
  struct AbiCpu* cpu = this_cpu();
  // A bottom-half workqueue runs in a softirq, on top of any task.
  if (!cpu || current_softirq(cpu) >= 0 || !is_kernel_thread(current)) return;
  struct RunningWork* work = bpf_task_storage_get(&running_work, current, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
  if (!work) return;
  *work = (struct RunningWork){.origin.cause.kind = kAbiCauseUnknown, .function = function};
  work->began = bpf_ktime_get_ns();
  struct Item* item = bpf_map_lookup_elem(&items, &address);
  if (function == settings.writeback_work) {
    find_writeback_origin(address, &work->origin);
    bpf_map_delete_elem(&items, &address);
  } else if (item && item->queued && item->function == function) {
    work->origin = item->origin;
  }
  if (current->flags & PF_WQ_WORKER) {
    struct worker* worker = BPF_CORE_READ(kthread_of(current), data);
    struct workqueue_struct* queue = BPF_CORE_READ(worker, current_pwq, wq);
    bpf_core_read_str(work->workqueue, sizeof(work->workqueue), &queue->name);
    // Where the kernel hides its addresses, the flusher is known only by its queue, and has no cause.
    if (!settings.writeback_work && !bpf_strncmp(work->workqueue, sizeof(work->workqueue), "writeback")) {
      work->origin = (struct Origin){.cause.kind = kAbiCauseUnknown};
    }
  }
  barrier();
  work->item = address;
}

static __always_inline void end_work(u64 address) {
  struct RunningWork* work = work_of(bpf_get_current_task_btf());
  if (work && work->item == address) work->item = 0;
}

SEC("tp_btf/workqueue_execute_start")
int BPF_PROG(on_work_start, struct work_struct* work) {
  begin_work(address_of(work), address_of(work->func));
  return 0;
}

SEC("tp_btf/workqueue_execute_end")
int BPF_PROG(on_work_end, struct work_struct* work) {
  end_work(address_of(work));
  return 0;
}

SEC("tp_btf/sched_kthread_work_execute_start")
int BPF_PROG(on_kthread_work_start, struct kthread_work* work) {
  begin_work(address_of(work), address_of(work->func));
  return 0;
}

SEC("tp_btf/sched_kthread_work_execute_end")
int BPF_PROG(on_kthread_work_end, struct kthread_work* work) {
  end_work(address_of(work));
  return 0;
}
