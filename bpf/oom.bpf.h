// Reports the OOM killer's victims. It signals one and then marks it, under the victim's lock, so that its pages are
// still there. It takes both hooks: before Linux 6.9 the mark has only a pid, and a process that was dying anyway is
// marked too.
#pragma once

#include "memory.bpf.h"

enum { kSigkill = 9, kSentByKernel = 1, kLeastRoomInPages = 512 };

// The last that the kernel itself killed on this CPU.
struct Signalled {
  u64 sender;
  u64 task;
  u64 pid;
  struct AbiOomKill kill;
};
struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, u32);
  __type(value, struct Signalled);
} signalled SEC(".maps");

// The kernel makes one kill at a time.
__u64 last_killer = 0;
__u64 last_kill_at = 0;
__u64 last_full_cgroup = 0;

static __always_inline struct Signalled* last_signalled(void) {
  u32 zero = 0;
  return bpf_map_lookup_elem(&signalled, &zero);
}

SEC("tp_btf/signal_generate")
int BPF_PROG(on_signal, int number, u64 info, struct task_struct* task) {
  if (number != kSigkill || info != kSentByKernel) return 0;
  struct Signalled* last = last_signalled();
  struct Thread* thread = thread_of(task);
  struct Scratch* scratch = last && thread && thread->span ? take_scratch() : NULL;
  if (!scratch) return 0;
  last->sender = bpf_get_current_task();
  last->task = (u64)task;
  last->pid = task->pid;
  last->kill = (struct AbiOomKill){.resident = resident_of(task)};
  identify(task, thread, &last->kill.victim, scratch);
  release_scratch(scratch);
  return 0;
}

// No tracepoint says which limit was met. Of the victim's cgroups that are next to theirs, it has the least room.
VERIFIED_ONCE u64 full_cgroup_of(u64 victim) {
  if (!bpf_core_enum_value_exists(enum cgroup_subsys_id, memory_cgrp_id)) return 0;
  struct css_set* set = BPF_CORE_READ((struct task_struct*)victim, cgroups);
  struct mem_cgroup* memcg = NULL;  // its css comes first
  u64 place = bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id) * sizeof(void*);
  bpf_probe_read_kernel(&memcg, sizeof(void*), (char*)&set->subsys + place);
  u64 fullest = 0;
  s64 least_room = 1LL << 62;
  for (u32 level = 0; memcg && level < kMaxCgroupDepth; level++) {
    s64 limit = BPF_CORE_READ(memcg, memory.max);
    s64 room = limit - BPF_CORE_READ(memcg, memory.usage.counter);
    if (room < least_room && room <= (limit >> 5) + kLeastRoomInPages) {
      least_room = room;
      fullest = (u64)memcg;
    }
    memcg = (struct mem_cgroup*)BPF_CORE_READ(memcg, css.parent);
  }
  return fullest;
}

SEC("raw_tp/mark_victim")
int BPF_PROG(on_oom_kill, u64 task_or_pid) {
  struct Signalled* last = last_signalled();
  u64 killer = bpf_get_current_task();
  if (!last || last->sender != killer || (task_or_pid != last->task && task_or_pid != last->pid)) return 0;
  last->sender = 0;
  struct Scratch* scratch = take_scratch();
  if (!scratch) return 0;
  struct AbiOomKill* kill = &last->kill;
  u64 now = bpf_ktime_get_ns();
  kill->header = header_of(kAbiOomKill, now);

  // With memory.oom.group a whole cgroup is killed, and the first victims have made room by the time of the last.
  bool follows = killer == last_killer && now - last_kill_at < SECOND;
  last_killer = killer;
  last_kill_at = now;
  u64 full = full_cgroup_of(last->task);
  if (full || !follows) last_full_cgroup = full;
  struct mem_cgroup* memcg = (struct mem_cgroup*)last_full_cgroup;
  if (bpf_core_enum_value_exists(enum cgroup_subsys_id, memory_cgrp_id) && memcg) {
    kill->limit_pages = BPF_CORE_READ(memcg, memory.max);
    kill->cgroup = announce_any_cgroup(BPF_CORE_READ(memcg, css.cgroup), scratch);
  }

  struct task_struct* task = bpf_get_current_task_btf();
  struct Thread* trigger = thread_of(task);
  kill->trigger.kind = kAbiOutsideScope;
  if (trigger && trigger->span) identify(task, trigger, &kill->trigger, scratch);
  release_scratch(scratch);
  if (!follows) send_census(1);
  if (bpf_ringbuf_output(&ring, kill, sizeof(*kill), BPF_RB_FORCE_WAKEUP)) count_loss(kAbiNoticeLost);
  if (!trigger || follows) return 0;
  trigger->claimed_pages = 0;
  bpf_tail_call(ctx, &memory_stack_taker, 0);
  return 0;
}
