// The settings, the ring and the per-CPU memory that every program uses.
#pragma once

#include <vmlinux.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "profd/abi/control.h"
#include "profd/abi/runtime/capture.h"

// Macros of the kernel's, which BTF does not carry.
#define PF_EXITING 0x4
#define PF_IO_WORKER 0x10
#define PF_WQ_WORKER 0x20
#define PF_FORKNOEXEC 0x40
#define PF_KTHREAD 0x200000
#define SIGNAL_GROUP_EXIT 0x4
#define TASK_INTERRUPTIBLE 0x1
#define TASK_DEAD 0x80
#define TASK_NOLOAD 0x400
#define FIRST_PID_NAMESPACE 0xeffffffcU  // its inode number

#ifndef WITH_RUNTIMES
#define WITH_RUNTIMES false
#endif

#define SECOND 1000000000ULL
#define ONCE(field) (*(volatile typeof(field)*)&(field))
// The verifier walks a static function again for every path that reaches it, and a global one only once. That is most
// of the daemon's start-up time. The price is that the arguments must be numbers.
#define VERIFIED_ONCE __noinline

const volatile struct AbiSettings settings = {};
struct AbiControl control = {};
struct AbiCounts counts = {};

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, u32);
  __type(value, struct AbiCpu);
} cpus SEC(".maps");

// The place of a loop over user memory. The verifier does not track values in maps, which keeps its work small.
struct Cursor {
  u64 address;
  u64 limit;
  u64 budget;  // bytes that may still be copied
  u64 missing_pages;
  u64 range;
  u64 offset;
};

enum { kRuntimeBlockSize = 256 };

// For the runtime that is filling the trailer.
struct RuntimeScratch {
  u64 bias;  // of its module
  u64 thread_pointer;
  u64 hint;  // kept for it with the thread, from one stack to the next; 0 at first, and never to be trusted
  u64 sent_a_name;
  struct {
    u64 wanted;          // the runtime's own record of it, until its turn comes
    u64 thread_pointer;  // from then on
    u64 callee_at;
    u64 callee;
  } holder;
  u64 walk[16];  // zeros at first
  u64 block[kRuntimeBlockSize / 8];
  struct AbiFunctionName name;
  u16 entries[2 * kAbiMaxScriptFrames];  // by a hash of its code, where in the trailer an entry may be; never cleared
};

struct KnownCgroup {
  u32 epoch;
  bool in_scope;
  bool sent;
};

// The stacks of a thread whose runtime switches between them.
struct RuntimeStacks {
  struct AbiRange own;   // the one that the runtime takes the thread to be on
  struct AbiRange task;  // that of the runtime's task which the thread is working for
  u64 thread;            // the runtime's record of the thread
};

// Kept in a map for the same reason as a Cursor.
struct PathWalk {
  struct cgroup* leaf;
  u64 hierarchy;
  u64 length;
  bool in_namespace;  // of the daemon, in whose terms the scope is given
  bool in_scope;
};

// Too large for the BPF stack.
struct Scratch {
  u32 busy;
  u32 slot;
  u64 last_cgroup_id;  // the next look-up is most likely of the same one
  struct KnownCgroup last_cgroup;
  struct PathWalk path_walk;
  struct Cursor cursor;
  struct RuntimeStacks stacks;
  u64 probed_return;  // the next in the kernel's list
  struct AbiStack stack;
  u64 kernel[kAbiMaxKernelDepth];  // follows `stack` as it does in the ring
  struct AbiTotals totals;
  struct AbiCgroup cgroup;
  // Last, as the map leaves them out unless WITH_RUNTIMES.
  struct RuntimeScratch runtime;
  struct AbiTrailer trailer;
};

// Our programs interrupt and preempt one another, so each CPU has several.
enum { kScratchSlots = 4 };
struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, kScratchSlots);
  __uint(key_size, sizeof(u32));
  __uint(value_size, WITH_RUNTIMES ? sizeof(struct Scratch) : __builtin_offsetof(struct Scratch, runtime));
} scratches SEC(".maps");

// Until a runtime is seen, the programs are loaded without the code that reads runtimes. Each that calls send_record
// has a place for its successor, which has that code, and hands over to it before it changes anything.
#define HAS_SUCCESSOR(program)             \
  struct {                                 \
    __uint(type, BPF_MAP_TYPE_PROG_ARRAY); \
    __uint(max_entries, 1);                \
    __type(key, u32);                      \
    __type(value, u32);                    \
  } program##_successor SEC(".maps")
#define HAND_OVER(program, context) \
  if (!WITH_RUNTIMES) bpf_tail_call(context, &program##_successor, 0)

static __always_inline struct AbiCpu* this_cpu(void) {
  u32 zero = 0;
  return bpf_map_lookup_elem(&cpus, &zero);
}

static __always_inline void count_loss(enum AbiLoss loss) { __sync_fetch_and_add(&counts.lost[loss], 1); }

static __always_inline struct Scratch* scratch_at(u32 slot) { return bpf_map_lookup_elem(&scratches, &slot); }

VERIFIED_ONCE u32 claim_scratch_slot(void) {
  for (u32 slot = 0; slot < kScratchSlots; slot++) {
    struct Scratch* scratch = scratch_at(slot);
    if (scratch && __sync_lock_test_and_set(&scratch->busy, 1) == 0) return scratch->slot = slot;
  }
  return kScratchSlots;
}

static __always_inline struct Scratch* take_scratch(void) { return scratch_at(claim_scratch_slot()); }

static __always_inline void release_scratch(struct Scratch* scratch) {
  barrier();
  ONCE(scratch->busy) = 0;
}

static __always_inline struct AbiHeader header_of(enum AbiRecordKind kind, u64 now) {
  return (struct AbiHeader){.kind = kind, .cpu = bpf_get_smp_processor_id(), .time = now};
}

static __always_inline u64 ring_used(void) { return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA); }

// The daemon sleeps until the ring is a quarter full, or its own timer fires.
static __always_inline u64 wake_flag(void) {
  return ring_used() > settings.ring_size / 4 ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
}

// Keeps a record that found the ring full, and that no later one would make up for, until the next sweep.
static __always_inline bool spill(void* map, u64 key, void* record) {
  if (bpf_map_update_elem(map, &key, record, BPF_ANY)) return false;
  __sync_fetch_and_add(&counts.spilled, 1);
  return true;
}

// The verifier allows next to nothing on a pointer, and takes the result of this instruction for a number.
static __always_inline u64 address_of(const void* pointer) {
  u64 address = (u64)pointer;
  asm volatile("%0 = le64 %0" : "+r"(address));
  return address;
}

static __always_inline bool is_kernel_thread(struct task_struct* task) { return task->flags & PF_KTHREAD; }

static __always_inline struct pt_regs* user_registers(struct task_struct* task) {
  return (struct pt_regs*)bpf_task_pt_regs(task);
}

static __always_inline u64 min_u64(u64 a, u64 b) { return a < b ? a : b; }
static __always_inline u64 max_u64(u64 a, u64 b) { return a > b ? a : b; }

// Uniform in [0, bound), for bounds up to days in nanoseconds.
static __always_inline u64 random_below(u64 bound) {
  return ((u64)bpf_get_prandom_u32() << 32 | bpf_get_prandom_u32()) % bound;
}

static __always_inline bool process_is_ending(struct task_struct* task) {
  return BPF_CORE_READ(task, signal, flags) & SIGNAL_GROUP_EXIT;
}
