// Keeps the table of one process's live allocations, for `profctl record --heap`. Only this table says what is live,
// and a free needs no room in it or in the ring. A lost record therefore costs a stack, and never makes a leak.
#pragma once

#include "arch/probes.bpf.h"
#include "budget.bpf.h"
#include "profd/abi/probed.h"
#include "stack_record.bpf.h"

// The mean times between stacks, once a second's worth have been taken.
enum { kSiteInterval = SECOND / 1000, kHeapInterval = SECOND / 5000, kMostHeapScarcity = 1024, kMostRarity = 1 << 20 };

struct AllocatorCall {
  u64 began;
  u64 entry;
  u64 return_address;
  u64 size;
  u64 argument;
  struct AbiAllocation replaced;  // by realloc
  u64 kind;
};

struct AbiHeap heap = {};
__u64 heap_backlog = 0;

// The daemon sets the sizes of these three.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __type(key, u64);
  __type(value, struct AbiAllocation);
} allocations SEC(".maps");

// By the stack pointer at their entry, which a function that is jumped to still has at its return.
struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __type(key, u64);
  __type(value, struct AllocatorCall);
} allocator_calls SEC(".maps");

// Each site has a budget, so that a busy one does not take the stacks of a slow leak.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __type(key, u32);
  __type(value, u64);
} site_backlogs SEC(".maps");

// Before the allocator has it back, and can give the address to another thread.
static __always_inline struct AbiAllocation forget_block(u64 address) {
  struct AbiAllocation* block = bpf_map_lookup_elem(&allocations, &address);
  if (!block) return (struct AbiAllocation){};
  struct AbiAllocation was = *block;
  block->size = 0;  // as deleting can fail to get its lock
  bpf_map_delete_elem(&allocations, &address);
  return was;
}

// A table that has stopped is true of that moment. One that went on would lack the later blocks.
static __always_inline void remember_block(u64 address, struct AbiAllocation* block) {
  if (bpf_map_update_elem(&allocations, &address, block, BPF_ANY) == 0) return;
  heap.counting = 0;
  heap.full = 1;
}

// An allocator gives out only what was given back. A block from within the present call is the inner function's.
static __always_inline void check_was_freed(u64 address, const struct AllocatorCall* call) {
  const struct AbiAllocation* block = bpf_map_lookup_elem(&allocations, &address);
  if (block && block->size && block->time >= heap.since && block->time < call->began)
    __sync_fetch_and_add(&heap.missed_frees, 1);
}

VERIFIED_ONCE u32 site_of(u64 frame, u64 return_address, u64 size) {
  const u64 golden = 0x9e3779b97f4a7c15;
  u64 doublings = 0;
  for (u32 step = 32; step > 0; step /= 2) doublings += size >> (doublings + step) ? step : 0;
  u64 mixed = (frame * golden + return_address) * golden + doublings;
  return (mixed ^ mixed >> 29) * golden >> 32;
}

// The rarity with which this block's stack is chosen, or 0.
VERIFIED_ONCE u32 choose_block(u32 site, u64 now) {
  u32 slot = site % kAbiAllocationSites;
  u64* backlog = bpf_map_lookup_elem(&site_backlogs, &slot);
  if (!backlog || ring_used() > settings.ring_size / 2) return 0;
  u64 rarity = min_u64(scarcity(*backlog, now), kMostRarity);
  if (random_below(rarity) != 0) return 0;
  pay(backlog, kSiteInterval * min_u64(scarcity(heap_backlog, now), kMostHeapScarcity), now);
  pay(&heap_backlog, kHeapInterval, now);
  return rarity;
}

static __noinline void send_block_stack(u64 address, u64 now) {
  struct Scratch* scratch = take_scratch();
  if (!scratch) return;
  struct task_struct* task = bpf_get_current_task_btf();
  struct Thread* thread = thread_of(task);
  start_record(kAbiAllocation, task, thread, scratch, now)->subject = address;
  send_own_record(task, scratch);
  release_scratch(scratch);
  __sync_fetch_and_add(&heap.spent_ns, bpf_ktime_get_ns() - now);
}

static __noinline void enter_allocator(struct pt_regs* regs, enum AbiAllocatorEntry kind) {
  u64 first = PT_REGS_PARM1(regs);
  struct AllocatorCall call = {.entry = PT_REGS_IP(regs), .size = first, .argument = first, .kind = kind};
  if (kind == kAbiFree || kind == kAbiRealloc) call.replaced = forget_block(first);
  if (kind == kAbiFree) return;
  if (kind == kAbiCalloc) call.size *= PT_REGS_PARM2(regs);
  if (kind == kAbiRealloc || kind == kAbiMemalign) call.size = PT_REGS_PARM2(regs);
  if (kind == kAbiPosixMemalign) call.size = PT_REGS_PARM3(regs);
  call.began = bpf_ktime_get_ns();
  call.return_address = return_address_at_entry(regs, true);
  u64 frame = PT_REGS_SP(regs);
  struct AllocatorCall* earlier = bpf_map_lookup_elem(&allocator_calls, &frame);
  bool jumped_here = earlier && earlier->return_address == call.return_address && earlier->entry != call.entry;
  if (!jumped_here) __sync_fetch_and_add(&heap.calls, 1);
  bpf_map_update_elem(&allocator_calls, &frame, &call, BPF_ANY);
}

// 0 if the call failed.
static __always_inline u64 returned_block(struct pt_regs* regs, const struct AllocatorCall* call) {
  if (call->kind != kAbiPosixMemalign) return PT_REGS_RC(regs);
  u64 address = 0;
  if ((int)PT_REGS_RC(regs) == 0) bpf_probe_read_user(&address, sizeof(address), (void*)call->argument);
  return address;
}

// calloc may end in `return memset(block, 0, size)`.
static __always_inline bool jumps_to_clear(struct pt_regs* regs, const struct AllocatorCall* call) {
  return call->kind == kAbiCalloc && (int)PT_REGS_PARM2(regs) == 0 && PT_REGS_PARM3(regs) >= call->size;
}

// Where one function of the allocator calls another, the outer one's block replaces the inner one's.
static __noinline u64 leave_allocator(struct pt_regs* regs, enum AbiAllocatorExit exit, u64 now) {
  u64 frame = PT_REGS_SP(regs);
  struct AllocatorCall* found = bpf_map_lookup_elem(&allocator_calls, &frame);
  if (!found) return 0;
  struct AllocatorCall call = *found;
  u64 returns_to = return_address_at_entry(regs, true);
  if (returns_to != call.return_address && (!returns_to || returns_to != return_trampoline())) return 0;
  if (exit == kAbiJumpOut && !jumps_to_clear(regs, &call)) return 0;
  bpf_map_delete_elem(&allocator_calls, &frame);
  __sync_fetch_and_add(&heap.returns, 1);
  if (!call.size) return 0;
  u64 address = returned_block(regs, &call);
  barrier_var(address);  // or one load would serve both, which the verifier refuses
  if (exit == kAbiJumpOut) address = PT_REGS_PARM1(regs);
  if (!address) {
    if (call.replaced.size) remember_block(call.argument, &call.replaced);
    return 0;
  }
  check_was_freed(address, &call);
  struct AbiAllocation block = {.size = call.size, .time = now, .site = site_of(frame, call.return_address, call.size)};
  block.rarity = choose_block(block.site, now);
  remember_block(address, &block);
  return block.rarity ? address : 0;
}

SEC("uprobe")
int on_allocator(struct pt_regs* regs) {
  if (!heap.counting) return 0;
  union {
    u64 cookie;
    struct AbiAllocatorProbe probe;
  } hit = {bpf_get_attach_cookie(regs)};
  __sync_fetch_and_add(&heap.spent_ns, hit.probe.cost_ns);
  if (hit.probe.entry) enter_allocator(regs, hit.probe.entry);
  if (!hit.probe.exit) return 0;
  u64 now = bpf_ktime_get_ns();
  u64 chosen = leave_allocator(regs, hit.probe.exit, now);
  if (chosen) send_block_stack(chosen, now);
  return 0;
}

// An exec frees everything, and the new program may have another allocator.
SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_heap_exec, struct task_struct* task) {
  if (visible_pid(task) != settings.scope_pid) return 0;
  heap.counting = 0;
  heap.since = bpf_ktime_get_ns();
  heap.execs++;
  return 0;
}
