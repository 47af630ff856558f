// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// Counts and times the calls of a few functions, for `profctl func`.
#include "func_calls.bpf.h"
#include "runtime/go_calls.bpf.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

#define ALL_CALLERS_UP_TO 2048
#define CALLER_SAMPLING 16
#define MOST_CLOCK_READS 10000

// The collector's programs, while slow calls are recorded.
ARRAY(observers, BPF_MAP_TYPE_PROG_ARRAY, u32, kAbiCallEdges);

static __always_inline bool start_hit(void* ctx, struct Hit* hit) {
  const u64 cookie = bpf_get_attach_cookie(ctx);
  hit->control = at(&control, 0);
  hit->site = at(&sites, cookie);
  if (!hit->control || !hit->site) return false;
  hit->counts = at(&counts, hit->site->function);
  if (!hit->counts) return false;
  __sync_fetch_and_add(&hit->counts->spent_ns, hit->site->cost_ns);
  hit->process = cookie >> 32;
  hit->space = hit->owner = current_thread();
  return hit->control->since_ns != 0;
}

static __always_inline void place_user_frame(struct Hit* hit, const struct pt_regs* regs, bool moving_stacks) {
  hit->space = (bpf_get_current_pid_tgid() >> 32) << 40;  // unlike any thread's id
  const u64 thread = hit->owner;
  if (moving_stacks) follow_moving_stack(task_register(regs), &hit->owner, &hit->frame);
  if (hit->owner != thread) hit->space = hit->owner += hit->space;
}

SEC("uprobe")
int user_probe(struct pt_regs* ctx) {
  struct Hit hit = {.frame = PT_REGS_SP(ctx)};
  if (!start_hit(ctx, &hit)) return 0;
  const u32 roles = hit.site->roles;
  if (roles & kProbeAfterCall) {
    hit.frame = frame_that_returned(ctx);
    hit.return_address = PT_REGS_IP(ctx);
  }
  place_user_frame(&hit, ctx, roles & kProbeMovingStacks);
  u32 edge = kAbiCallEdges;
  if (roles & kProbeEntry) {
    hit.return_address = return_address_at_entry(ctx, true);
    if (begin_call(&hit)) edge = kAbiCallBegins;
  }
  if (roles & (kProbeReturn | kProbeAfterCall) && end_call(&hit))
    edge = roles & kProbeEntry ? kAbiCallEdges : kAbiCallEnds;
  struct Call* call = roles & (kProbeLoop | kProbeTailCall) ? find_call(&hit) : NULL;
  if (call) {
    call->looping = roles & kProbeLoop;
    call->alive_ns = bpf_ktime_get_ns();
    if (roles & kProbeTailCall && edge == kAbiCallEdges) edge = kAbiCallJumps;
  }
  if (!(roles & kProbeEntry)) add_overhead(hit.owner, hit.site->cost_ns);
  u64* region = stack_region(&hit, 0);
  if (region) __sync_fetch_and_add(region, hit.site->cost_ns);
  bpf_tail_call(ctx, &observers, edge);
  return 0;
}

static __always_inline int leave_kernel_function(void* ctx, u64 frame) {
  struct Hit hit = {.frame = frame};
  if (!start_hit(ctx, &hit)) return 0;
  end_call(&hit);
  add_overhead(hit.owner, hit.site->cost_ns);
  return 0;
}

// fentry and fexit run in one trampoline, whose copy of the arguments marks the frame.
// The verifier allows no arithmetic on that pointer until it has been through a helper.
static __always_inline u64 trampoline_frame(u64* ctx) {
  u64 frame;
  bpf_probe_read_kernel(&frame, sizeof frame, &ctx);
  return frame;
}

SEC("fentry")
int trampoline_entry(u64* ctx) {
  struct Hit hit = {.frame = trampoline_frame(ctx)};
  if (!start_hit(ctx, &hit)) return 0;
  // The trampoline does not give the return address, and a stack walk costs as much as twenty hits.
  const bool sampling = hit.counts->calls >= ALL_CALLERS_UP_TO;
  if (hit.site->function < kProbeMaxFunctions && (!sampling || bpf_get_prandom_u32() % CALLER_SAMPLING == 0)) {
    struct ProbeCaller caller = {.function = hit.site->function};
    const u64 before = bpf_ktime_get_ns();
    bpf_get_stack(ctx, caller.frames, sizeof caller.frames, 0);
    count_caller(&caller, sampling ? CALLER_SAMPLING : 1);
    const u64 cost = bpf_ktime_get_ns() - before;
    add_overhead(hit.owner, cost);
    __sync_fetch_and_add(&hit.counts->spent_ns, cost);
  }
  begin_call(&hit);
  return 0;
}

SEC("fexit")
int trampoline_exit(u64* ctx) { return leave_kernel_function(ctx, trampoline_frame(ctx)); }

SEC("kprobe")
int kprobe_entry(struct pt_regs* ctx) {
  struct Hit hit = {.frame = PT_REGS_SP(ctx)};
  if (!start_hit(ctx, &hit)) return 0;
  hit.return_address = return_address_at_entry(ctx, false);
  begin_call(&hit);
  return 0;
}

SEC("kretprobe")
int kprobe_exit(struct pt_regs* ctx) { return leave_kernel_function(ctx, frame_that_returned(ctx)); }

static __always_inline bool is_single_stepping(struct task_struct* task) {
  return BPF_CORE_READ(task, utask, active_uprobe) != NULL;
}

static long is_past(u32 round, const u64* deadline) { return bpf_ktime_get_ns() >= *deadline; }

// A loop of probed calls falls into step with a regular timer, which then samples some of its parts too often.
// The period cannot vary from sample to sample, so the thread is held up by a random time instead. Returns that time.
static __always_inline u64 break_step(const struct ProbeControl* control) {
  const u64 delay = bpf_get_prandom_u32() % (control->sample_jitter_ns + 1);
  u64 deadline = bpf_ktime_get_ns() + delay;
  bpf_loop(MOST_CLOCK_READS, is_past, &deadline, 0);
  return delay;
}

// Samples the probed threads, for functions that are too short to time.
SEC("perf_event")
int sample(struct bpf_perf_event_data* ctx) {
  struct task_struct* task = bpf_get_current_task_btf();
  const struct pt_regs* user = (struct pt_regs*)bpf_task_pt_regs(task);
  struct Hit hit = {.control = at(&control, 0), .owner = current_thread(), .frame = PT_REGS_SP(user)};
  if (!hit.control) return 0;
  place_user_frame(&hit, user, hit.control->moving_stacks);
  const u64 cost = hit.control->sample_cost_ns + break_step(hit.control);
  struct Owner* owner = add_overhead(hit.owner, cost);
  if (owner) owner->sampling_ns += cost;
  hit.counts = at(&counts, kProbeMaxFunctions);
  if (hit.counts) hit.counts->spent_ns += cost;

  const u64 ip = PT_REGS_IP(user);
  const u32* found = bpf_map_lookup_elem(&shadows, &ip);
  const u32 shadow = found ? *found : 0;
  const bool in_kernel = (s64)PT_REGS_IP(&ctx->regs) < 0;
  if (is_single_stepping(task) || shadow & kProbeShadowResume || (shadow && in_kernel)) return 0;

  for (u32 function = 0; function < kProbeSlots; function++) {
    if (!(hit.control->sampled_functions >> function & 1)) continue;
    struct Nesting* nesting = find_nesting(&hit, hit.owner, function);
    struct ProbeCounts* totals = at(&counts, function);
    if (!nesting || !totals) continue;
    if (hit.frame > nesting->outermost_frame) {
      nesting->samples_elsewhere++;
    } else if (shadow & kProbeShadowDoubtful) {
      totals->doubtful_samples += nesting->depth;
    } else {
      totals->samples++;
      totals->nested_samples += nesting->depth;
    }
  }
  return 0;
}
