// Builds a stack record and copies the user stack straight into the ring.
#pragma once

#include "sockets.bpf.h"
#include "stack_plan.bpf.h"
#include "trailer.bpf.h"
#include "uprobes.bpf.h"

enum { kMaxLinks = 1024, kMaxLinkSteps = 4096, kShrunkStackSize = 8 << 10 };

enum { kWriterOrWaiters = 0x3 };  // in a semaphore's count

struct RingCopy {
  struct bpf_dynptr slot;
  struct UserMemory memory;
};

// `thread` may be NULL.
static __noinline struct AbiStack* start_record(enum AbiRecordKind kind, struct task_struct* task,
                                                struct Thread* thread, struct Scratch* scratch, u64 now) {
  struct AbiStack* record = &scratch->stack;
  __builtin_memset(record, 0, offsetof(struct AbiStack, registers));
  record->header = header_of(kind, now);
  record->softirq = -1;
  identify(task, thread, &record->thread, scratch);
  if (is_kernel_thread(task)) record->thread_function = (u64)BPF_CORE_READ(kthread_of(task), threadfn);
  return record;
}

static __always_inline void set_kernel_depth(struct Scratch* scratch, long bytes) {
  scratch->stack.kernel_depth = bytes > 0 ? bytes / sizeof(u64) : 0;
}

static __always_inline void take_kernel_stack(void* context, struct Scratch* scratch) {
  set_kernel_depth(scratch, bpf_get_stack(context, scratch->kernel, sizeof(scratch->kernel), 0));
}

// Reads the registers, if there is a user stack to go with them.
static __noinline enum AbiUserState take_user_registers(struct task_struct* task, struct AbiStack* record) {
  if (task->flags & (PF_KTHREAD | PF_EXITING | PF_IO_WORKER) || !task->mm) return kAbiUserNone;
  if (BPF_CORE_READ_BITFIELD_PROBED(task, in_execve)) return kAbiUserNone;
  struct pt_regs* regs = user_registers(task);
  if (!program_counter_in(regs)) return kAbiUserNone;  // a worker that the kernel runs in the process, such as vhost's
  if (record->thread.pid == 0) return kAbiUserOtherNamespace;
  if (is_32_bit(regs)) return kAbiUser32Bit;
  if (!settings.user_reads_safe) return kAbiUserUnsafeKernel;
  copy_registers(regs, record->registers);
  if (is_in_system_call(regs)) record->flags |= kAbiInSyscall;
  return kAbiUserWhole;
}

// The verifier wants slices of a constant size: whole pages where possible, and blocks at the ends.
static __always_inline bool copy_slice(struct RingCopy* copy, struct Cursor* cursor, const u32 size) {
  void* slice = bpf_dynptr_data(&copy->slot, cursor->offset, size);
  if (!slice) return false;
  if (read_user(&copy->memory, slice, size, cursor->address)) copy->memory.scratch->stack.flags |= kAbiHasHoles;
  cursor->address += size;
  cursor->offset += size;
  return true;
}

static long copy_next_slice(u32 iteration, struct RingCopy* copy) {
  struct AbiStack* record = &copy->memory.scratch->stack;
  struct Cursor* cursor = &copy->memory.scratch->cursor;
  if (cursor->address == cursor->limit) {
    if (cursor->range >= record->range_count) return 1;
    struct AbiRange range = record->ranges[cursor->range++ % kAbiMaxRanges];
    cursor->address = range.address;
    cursor->limit = end_of(range);
  }
  if (cursor->address % kSmallestPage == 0 && cursor->limit - cursor->address >= kSmallestPage)
    return !copy_slice(copy, cursor, kSmallestPage);
  return !copy_slice(copy, cursor, kBlock);
}

static long copy_probed_return(u32 iteration, struct RingCopy* copy) {
  struct Scratch* scratch = copy->memory.scratch;
  struct AbiProbedReturn call = take_probed_return(scratch);
  bpf_dynptr_write(&copy->slot, scratch->cursor.offset, &call, sizeof(call), 0);
  scratch->cursor.offset += sizeof(call);
  return 0;
}

static long follow_frame_pointer(u32 iteration, struct RingCopy* copy) {
  struct AbiStack* record = &copy->memory.scratch->stack;
  struct Cursor* cursor = &copy->memory.scratch->cursor;
  struct AbiFrameLink link = {.address = cursor->address};
  if (!looks_like_pointer(link.address) || read_user(&copy->memory, &link.caller_frame, 16, link.address)) return 1;
  if (!contains(record->ranges[0], link.address) || !contains(record->ranges[0], link.address + 8)) {
    if (bpf_dynptr_write(&copy->slot, cursor->offset, &link, sizeof(link), 0)) return 1;
    cursor->offset += sizeof(link);
    record->link_count++;
  }
  cursor->address = link.caller_frame;
  // A chain climbs, but may leave the first stack for one at a lower address.
  return link.caller_frame <= link.address && (record->link_count || link.caller_frame >= record->ranges[0].address);
}

// Whether another thread has run while its stack was copied.
static __always_inline bool is_torn(struct UserMemory* memory) {
  if (!memory->remote) return false;
  struct Thread* thread = thread_of(memory->remote);
  return !thread || !is_still_waiting(thread, memory->scratch->stack.wait.began);
}

// Sends the record in `scratch`, with `user_bytes` as planned. False if the ring has no room.
static __noinline bool write_record(struct UserMemory* memory, u64 user_bytes, u64 flags) {
  struct Scratch* scratch = memory->scratch;
  struct AbiStack* record = &scratch->stack;
  u64 head = sizeof(*record) + record->kernel_depth * sizeof(u64);
  bool cut = record->user_state == kAbiUserCapped || record->user_state == kAbiUserUnknownTop;
  u64 size = head + record->trailer_size + record->probed_count * sizeof(struct AbiProbedReturn) + user_bytes +
             (cut ? kMaxLinks * sizeof(struct AbiFrameLink) : 0);
  struct RingCopy copy = {.memory = *memory};
  if (bpf_ringbuf_reserve_dynptr(&ring, size, 0, &copy.slot)) {
    bpf_ringbuf_discard_dynptr(&copy.slot, 0);
    return false;
  }
  scratch->cursor = (struct Cursor){.offset = head + record->trailer_size};
  if (record->probed_count) bpf_loop(record->probed_count, copy_probed_return, &copy, 0);
  bpf_loop(user_bytes / kBlock, copy_next_slice, &copy, 0);
  scratch->cursor.address = record->registers[kAbiFramePointer];
  bpf_loop(cut ? kMaxLinkSteps : 0, follow_frame_pointer, &copy, 0);
  if (is_torn(memory)) {
    bpf_ringbuf_discard_dynptr(&copy.slot, flags);
    return false;
  }
  // Counted at the last moment, so that the daemon can tell exactly which samples a reading of the count includes.
  if (record->header.kind == kAbiSample) record->sequence = __sync_fetch_and_add(&counts.samples_sent, 1);
  barrier_var(head);
  u64 trailer_size = record->trailer_size;
  barrier_var(trailer_size);
  if (WITH_RUNTIMES && trailer_size <= sizeof(scratch->trailer))
    bpf_dynptr_write(&copy.slot, head, &scratch->trailer, trailer_size, 0);
  if (head <= sizeof(*record) + sizeof(scratch->kernel)) bpf_dynptr_write(&copy.slot, 0, record, head, 0);
  bpf_ringbuf_submit_dynptr(&copy.slot, flags);
  return true;
}

// A real-time kernel's semaphore has no such field.
struct rw_semaphore___counted {
  atomic64_t count;
} __attribute__((preserve_access_index));

// Reading another process's memory waits for this lock, which a process that hangs can hold for good.
static __always_inline bool is_map_locked(struct task_struct* task) {
  struct mm_struct* mm = BPF_CORE_READ(task, mm);
  struct rw_semaphore___counted* lock = (void*)&mm->mmap_lock;
  return bpf_core_field_exists(lock->count) && BPF_CORE_READ(lock, count.counter) & kWriterOrWaiters;
}

// As the ring fills, copies shrink, then stop, and only then are records lost. The end is kept for threads' totals.
// `task` is NULL for a record without a user stack. Script frames need HAND_OVER in the program.
// The thread is looked up wherever it is needed: were it kept, all this would be verified both with one and without.
static __noinline bool send_record(struct task_struct* task, struct UserMemory* memory) {
  struct AbiStack* record = &memory->scratch->stack;
  u64 room = settings.ring_size - ring_used();
  if (room < settings.ring_size / 32) return false;
  u64 user_bytes = 0;
  u64 flags = wake_flag();
  if (task) record->user_state = take_user_registers(task, record);
  if (record->user_state == kAbiUserWhole && room < settings.ring_size / 4) record->user_state = kAbiUserNoRoom;
  if (memory->remote && record->user_state == kAbiUserWhole && is_map_locked(task)) {
    record->user_state = kAbiUserMapLocked;
  }
  if (task && record->user_state == kAbiUserWhole) {
    note_uprobes(task, memory);
    if (record->header.kind == kAbiWait) record->flags |= awaited_peer(task, memory);
    if (capture_trailer(task, memory)) flags = BPF_RB_FORCE_WAKEUP;
    bool shrunk = room < settings.ring_size / 4 + settings.max_stack_size;
    user_bytes = plan_user_copy(task, memory, shrunk ? kShrunkStackSize : settings.max_stack_size);
    if (shrunk && record->user_state == kAbiUserCapped) record->user_state = kAbiUserShrunk;
    struct Thread* thread = thread_of(task);
    // A new program may not live long, and its files are easiest to open while it does. A recorded script
    // has no script frames until the daemon has seen a stack in its runtime, which the first may be too early for.
    if (thread && thread->first_stacks < (settings.scope_from_exec && !record->trailer_size ? 16 : 1)) {
      thread->first_stacks++;
      flags = BPF_RB_FORCE_WAKEUP;
    }
  }
  return write_record(memory, user_bytes, flags);
}

static __always_inline bool send_own_record(struct task_struct* current, struct Scratch* scratch) {
  struct UserMemory memory = {.scratch = scratch};
  return send_record(current, &memory);
}
