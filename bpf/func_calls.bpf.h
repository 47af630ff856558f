// Begins and ends the calls that `profctl func` times, and takes the probes' own cost out of them.
#pragma once

#include "func_tables.bpf.h"

static __always_inline u64 current_thread(void) {
  const u32 tid = bpf_get_current_pid_tgid();
  return tid ? tid : (u64)(bpf_get_smp_processor_id() + 1) << 32;  // the idle tasks share one id
}

// The wait of a runtime's own task is not its thread's.
static __always_inline u64 runnable_so_far(const struct Hit* hit) {
  const struct task_struct___probe* task = (void*)bpf_get_current_task_btf();
  if (hit->site->roles & kProbeMovingStacks || !bpf_core_field_exists(task->sched_info)) return 0;
  return task->sched_info.run_delay;
}

static __always_inline u32 bucket_of(s64 signed_ns) {
  if (signed_ns < 1 << kProbeBucketBits) return signed_ns < 0 ? 0 : signed_ns;
  u64 ns = signed_ns;
  u32 doublings = 0;
  for (u32 step = 32; step > 0; step /= 2) {
    const u32 shift = ns >> step >= 1 << kProbeBucketBits ? step : 0;
    ns >>= shift;
    doublings += shift;
  }
  return (doublings << kProbeBucketBits) + ns;
}

static __always_inline struct Owner* add_overhead(u64 owner_id, u64 cost_ns) {
  struct Owner* owner = slot_for(&owners, owner_id, 0);
  if (!owner) return NULL;
  if (owner->owner != owner_id) *owner = (struct Owner){.owner = owner_id, .born_ns = bpf_ktime_get_ns()};
  owner->overhead_ns += cost_ns;
  return owner;
}

static __always_inline u64* stack_region(const struct Hit* hit, u64 below) {
  return slot_for(&stack_overheads, hit->space, hit->frame / STACK_REGION - below);
}

static __always_inline u64 stack_overhead(const struct Hit* hit) {
  const u64* here = stack_region(hit, 0);
  const u64* below = stack_region(hit, 1);
  return hit->space != hit->owner && here && below ? *here + *below : 0;
}

static __always_inline struct Nesting* find_nesting(const struct Hit* hit, u64 owner, u32 function) {
  struct Nesting* nesting = slot_for(&nestings, owner, function);
  if (!nesting || nesting->owner != owner || nesting->function != function) return NULL;
  return nesting->depth > 0 && nesting->entered_ns >= hit->control->since_ns ? nesting : NULL;
}

static __always_inline void nest(const struct Hit* hit) {
  const u32 function = hit->site->function;
  struct Nesting* nesting = find_nesting(hit, hit->owner, function);
  if (nesting && hit->frame < nesting->outermost_frame) {
    nesting->depth++;
    return;
  }
  nesting = slot_for(&nestings, hit->owner, function);
  if (nesting) *nesting = (struct Nesting){hit->owner, hit->frame, bpf_ktime_get_ns(), function, 1, 0};
}

static __always_inline void unnest(const struct Hit* hit, const struct Call* call, s64 net, bool slept) {
  struct ProbeCounts* totals = hit->counts;
  struct Nesting* nesting = find_nesting(hit, call->owner, call->function);
  const bool inside = nesting && hit->frame <= nesting->outermost_frame;
  if (inside) nesting->depth = hit->frame == nesting->outermost_frame ? 0 : nesting->depth - 1;
  if (!inside || call->owner != hit->owner) {
    __sync_fetch_and_add(&totals->lost_ns, net);
    return;
  }
  __sync_fetch_and_add(&totals->sampled_returns, 1);
  if (slept) __sync_fetch_and_add(&totals->slept_ns, net);
  if (nesting->depth > 0 || nesting->samples_elsewhere == 0) return;
  __sync_fetch_and_add(&totals->samples, nesting->samples_elsewhere);
  __sync_fetch_and_add(&totals->nested_samples, nesting->samples_elsewhere);
}

static __always_inline void count_caller(const struct ProbeCaller* caller, u64 weight) {
  u64* count = bpf_map_lookup_elem(&callers, caller);
  if (count) {
    __sync_fetch_and_add(count, weight);
  } else {
    bpf_map_update_elem(&callers, caller, &weight, BPF_NOEXIST);
  }
}

// False if this is a jump back to the entry.
static __always_inline bool begin_call(const struct Hit* hit) {
  struct Call* call = find_call(hit);
  const bool displaces = call && call->open;
  if (displaces && call->looping) {
    call->looping = false;
    add_overhead(hit->owner, hit->site->cost_ns);
    return false;
  }
  __sync_fetch_and_add(&hit->counts->calls, 1);
  if (hit->return_address) {
    count_caller(&(struct ProbeCaller){hit->site->function, hit->process, {hit->return_address}}, 1);
  }
  const bool sampled = hit->control->sampled_functions >> hit->site->function & 1;
  if (sampled) {
    __sync_fetch_and_add(&hit->counts->sampled_calls, 1);
    nest(hit);
  }
  const struct Owner* owner = add_overhead(hit->owner, hit->site->cost_ns);
  const bool displaced = displaces || (call && call->displaced);
  if (!call) call = place_for_call(hit);
  if (!call || !owner) return true;
  *call = (struct Call){
      .space = hit->space,
      .frame = hit->frame,
      .function = hit->site->function,
      .open = true,
      .sampled = sampled,
      .displaced = displaced,
      .owner = hit->owner,
      .return_address = hit->return_address,
      .own_cost_ns = hit->site->cost_ns,
      .overhead_ns = owner->overhead_ns - hit->site->cost_ns,
      .stack_overhead_ns = stack_overhead(hit),
      .sampling_ns = owner->sampling_ns,
      .held_ns = hit->control->held_ns,
      .sleeps = bpf_get_current_task_btf()->nvcsw,
  };
  call->start_ns = call->alive_ns = bpf_ktime_get_ns();
  // Read inside the timed span at both ends, so that no wait from outside it is taken away.
  call->runnable_ns = runnable_so_far(hit);
  return true;
}

struct Overhead {
  u64 ns;
  u64 sampling_ns;  // a part of that
  u64 doubt_ns;
};

// What probes and samples have added to a call.
static __always_inline struct Overhead overhead_of(const struct Hit* hit, const struct Call* call, bool slept) {
  const struct Owner* owner = slot_for(&owners, hit->owner, 0);
  const u64 on_stack = stack_overhead(hit) - call->stack_overhead_ns;
  if (call->owner != hit->owner) return (struct Overhead){on_stack, 0, on_stack - call->own_cost_ns};
  if (!owner || owner->owner != hit->owner || owner->born_ns > call->start_ns) {
    return (struct Overhead){call->own_cost_ns, 0, 0};
  }
  struct Overhead overhead = {owner->overhead_ns - call->overhead_ns, owner->sampling_ns - call->sampling_ns, 0};
  const s64 elsewhere = overhead.ns - overhead.sampling_ns - on_stack;
  if (hit->space == hit->owner || elsewhere <= 0) return overhead;
  // Other fibers' probes delay a call that waits for its turn. If the thread had time to sleep, it waited for more.
  if (slept) return (struct Overhead){on_stack, 0, overhead.ns - on_stack};
  overhead.doubt_ns = elsewhere;
  return overhead;
}

// True if a call has ended, on the thread that began it.
static __always_inline bool end_call(const struct Hit* hit) {
  const u64 runnable_total = runnable_so_far(hit);
  const u64 now = bpf_ktime_get_ns();
  struct Call* call = find_call(hit);
  struct ProbeCounts* totals = hit->counts;
  struct ProbeHistogram* histogram = at(&histograms, hit->site->function);
  if (!call || !histogram) return false;
  // Otherwise the call may have come back unseen, and this is a jump to the same place.
  if (hit->site->roles & kProbeAfterCall &&
      (call->return_address != hit->return_address || call->alive_ns < hit->site->attached_ns)) {
    return false;
  }
  if (!call->open) {
    if (call->displaced && hit->site->roles & kProbeReturn) __sync_fetch_and_add(&totals->unpaired, 1);
    return false;
  }
  call->open = false;

  const bool moved = call->owner != hit->owner;
  const bool slept = bpf_get_current_task_btf()->nvcsw != call->sleeps;
  const struct Overhead overhead = overhead_of(hit, call, slept);
  const u64 runnable = moved ? 0 : runnable_total - call->runnable_ns;
  const u64 elapsed = now - call->start_ns;
  const u64 held = hit->control->held_ns - call->held_ns;
  const u64 doubt = overhead.doubt_ns + (held < elapsed ? held : elapsed);
  // A function that is one return instruction has its entry and its exit in the same hit.
  const s64 net = hit->site->roles & kProbeEntry ? 0 : elapsed - overhead.ns - runnable;

  __sync_fetch_and_add(&totals->timed, 1);
  __sync_fetch_and_add(&totals->net_ns, net);
  __sync_fetch_and_add(&totals->overhead_ns, overhead.ns);
  if (overhead.sampling_ns) __sync_fetch_and_add(&totals->sampling_ns, overhead.sampling_ns);
  if (runnable) __sync_fetch_and_add(&totals->runnable_ns, runnable);
  if (doubt) __sync_fetch_and_add(&totals->doubt_ns, doubt);
  if (moved) __sync_fetch_and_add(&totals->moved, 1);
  u64 bucket = bucket_of(net);
  barrier_var(bucket);
  __sync_fetch_and_add(&histogram->buckets[bucket < kProbeBuckets ? bucket : kProbeBuckets - 1], 1);
  if (call->sampled) unnest(hit, call, net, slept);
  return !moved;
}
