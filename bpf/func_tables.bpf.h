// The tables of `profctl func`, and how a hit finds its call in them.
#pragma once

#include <vmlinux.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "arch/probes.bpf.h"
#include "profd/abi/probed.h"
#include "profd/abi/probes.h"

#define TABLE_BITS 15
#define STACK_REGION (32 << 10)

// A call in progress, known by the place of its frame and not by its thread, as a fiber can change threads. There is no
// stack of calls to keep in step, so recursion has no limit, and an exception or a longjmp only leaves a slot behind.
struct Call {
  u64 space;
  u64 frame;
  u32 function;
  bool open;
  bool looping;
  bool sampled;
  bool displaced;  // it took the place of a call that had not returned
  u64 owner;       // at the start
  u64 start_ns;
  u64 alive_ns;  // when it was last seen
  u64 return_address;
  u64 own_cost_ns;
  // Running totals at the start.
  u64 overhead_ns;
  u64 stack_overhead_ns;
  u64 sampling_ns;
  u64 runnable_ns;
  u64 held_ns;
  u64 sleeps;
};

// A thread, or a runtime's own task.
struct Owner {
  u64 owner;
  u64 born_ns;
  u64 overhead_ns;
  u64 sampling_ns;  // a part of that
};

// How deep an owner is in a function that is being sampled.
struct Nesting {
  u64 owner;
  u64 outermost_frame;
  u64 entered_ns;
  u32 function;
  u32 depth;
  u64 samples_elsewhere;  // on a higher stack: they count if the call turns out to have been only suspended
};

#define ARRAY(name, kind, item, count) \
  struct {                             \
    __uint(type, kind);                \
    __uint(max_entries, count);        \
    __type(key, u32);                  \
    __type(value, item);               \
  } name SEC(".maps")

ARRAY(control, BPF_MAP_TYPE_ARRAY, struct ProbeControl, 1);
ARRAY(sites, BPF_MAP_TYPE_ARRAY, struct ProbeSite, kProbeMaxSites);
ARRAY(counts, BPF_MAP_TYPE_PERCPU_ARRAY, struct ProbeCounts, kProbeSlots);
ARRAY(histograms, BPF_MAP_TYPE_PERCPU_ARRAY, struct ProbeHistogram, kProbeSlots);
// Indexed by a hash, the newcomer winning. A hash map would take a lock, and the probed function may be that lock's.
ARRAY(calls, BPF_MAP_TYPE_ARRAY, struct Call, 1 << TABLE_BITS);
ARRAY(owners, BPF_MAP_TYPE_ARRAY, struct Owner, 1 << TABLE_BITS);
ARRAY(nestings, BPF_MAP_TYPE_ARRAY, struct Nesting, 1 << TABLE_BITS);
// The cost of the probes that were hit in each region of a stack. It tells a fiber's own probes from its thread's.
ARRAY(stack_overheads, BPF_MAP_TYPE_ARRAY, u64, 1 << TABLE_BITS);

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 8192);
  __type(key, struct ProbeCaller);
  __type(value, u64);
} callers SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 4 * kProbeMaxSites);
  __type(key, u64);
  __type(value, u32);
} shadows SEC(".maps");

// Not every kernel is configured to have this.
struct sched_info___probe {
  unsigned long long run_delay;
} __attribute__((preserve_access_index));
struct task_struct___probe {
  struct sched_info___probe sched_info;
} __attribute__((preserve_access_index));

struct Hit {
  struct ProbeControl* control;
  struct ProbeSite* site;
  struct ProbeCounts* counts;
  u64 owner;
  u64 space;  // in which no two frames have one address: a process, or else the owner
  u64 frame;  // lower in deeper calls
  u32 process;
  u64 return_address;
};

static __always_inline void* at(void* array, u32 index) { return bpf_map_lookup_elem(array, &index); }

static __always_inline void* slot_for(void* table, u64 owner, u64 detail) {
  const u64 golden = 0x9e3779b97f4a7c15;
  const u64 mixed = owner * golden + detail;
  return at(table, ((mixed ^ (mixed >> 29)) * golden) >> (64 - TABLE_BITS));
}

// A call has a second place, so that two calls in progress seldom push one another out.
static __always_inline struct Call* call_slot(const struct Hit* hit, bool second) {
  const u64 detail = hit->frame * kProbeSlots + hit->site->function;
  return slot_for(&calls, hit->space, second ? ~detail : detail);
}

static __always_inline bool holds_call(const struct Call* call, const struct Hit* hit) {
  return call && call->space == hit->space && call->frame == hit->frame && call->function == hit->site->function &&
         call->start_ns >= hit->control->since_ns;
}

// It may have returned.
static __always_inline struct Call* find_call(const struct Hit* hit) {
  struct Call* call = call_slot(hit, false);
  if (holds_call(call, hit)) return call;
  call = call_slot(hit, true);
  return holds_call(call, hit) ? call : NULL;
}

static __always_inline struct Call* place_for_call(const struct Hit* hit) {
  struct Call* first = call_slot(hit, false);
  const bool taken = first && first->open && first->start_ns >= hit->control->since_ns;
  return taken ? call_slot(hit, true) : first;
}
