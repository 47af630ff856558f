// Decides which ranges of user memory hold the used part of a thread's stack.
#pragma once

#include "runtime/registry.bpf.h"

enum {
  kBlock = 512,  // ranges start and end on a multiple of this
  // How far above the stack pointer a known top may be and still belong to the same stack.
  kMainStackReach = 120 << 20,
  kThreadStackReach = 8 << 20,
  kUnknownStackSize = 64 << 10,
  // A page that is not resident costs 1.6 µs to find out, so only this many are tried...
  kMaxMissingPages = 288,
  // ...before the search goes on this far below the top, at most. So does a copy that is about to reach the cap, as
  // frame pointers lead only as far as the C library's frames.
  kOutermostSize = 32 << 10,
};

static __always_inline u64 nearer_top(u64 best, u64 candidate, u64 stack_pointer, u64 reach) {
  return candidate - stack_pointer < reach && (!best || candidate < best) ? candidate : best;
}

static __always_inline u64 top_at_clone(struct task_struct* task) {
  struct Thread* thread = thread_of(task);
  return thread ? thread->stack_top : 0;
}

// 0 if unknown. glibc keeps a thread's TLS just above its stack, except that of the thread that ran exec.
static __noinline u64 find_top(struct task_struct* task, struct RuntimeStacks* stacks, u64 stack_pointer) {
  if (contains(stacks->task, stack_pointer)) return end_of(stacks->task);
  u64 top = nearer_top(0, BPF_CORE_READ(task, mm, start_stack), stack_pointer, kMainStackReach);
  top = nearer_top(top, top_at_clone(task), stack_pointer, kThreadStackReach);
  if (task->flags & PF_FORKNOEXEC) top = nearer_top(top, thread_pointer(task), stack_pointer, kThreadStackReach);
  // A runtime's idea of a system stack leaves out the C frames that started the thread.
  if (contains(stacks->own, stack_pointer) && top - end_of(stacks->own) > kUnknownStackSize) return end_of(stacks->own);
  return top;
}

static __noinline bool add_range(struct Scratch* scratch, u64 address, u64 size) {
  struct AbiStack* record = &scratch->stack;
  u32 count = record->range_count;
  struct AbiRange* last = &record->ranges[(count - 1) % kAbiMaxRanges];
  if (count > 0 && end_of(*last) == address) {
    last->size += size;
  } else if (count < kAbiMaxRanges) {
    record->ranges[count] = (struct AbiRange){address, size};
    record->range_count++;
  } else {
    return false;
  }
  scratch->cursor.budget -= size;
  return true;
}

static __always_inline u64 outermost_size(void) {
  return min_u64(kOutermostSize, settings.max_stack_size / 8 & -kBlock);
}

static long add_resident_page(u32 iteration, struct UserMemory* memory) {
  struct Scratch* scratch = memory->scratch;
  struct Cursor* cursor = &scratch->cursor;
  bool top_unknown = scratch->stack.user_state == kAbiUserUnknownTop;
  if (cursor->address >= cursor->limit) return 1;
  u64 outermost = outermost_size();
  bool last_chance = scratch->stack.range_count > 0 && cursor->budget - outermost < kSmallestPage;
  if ((last_chance || !cursor->missing_pages) && !top_unknown && cursor->limit - cursor->address > outermost) {
    cursor->address = cursor->limit - outermost;
    scratch->stack.user_state = kAbiUserCapped;
  }
  u64 address = cursor->address;
  u64 size = min_u64(kSmallestPage - address % kSmallestPage, cursor->limit - address);
  cursor->address += size;
  char byte;
  if (read_user(memory, &byte, 1, address + size - 1)) {
    if (cursor->missing_pages) cursor->missing_pages--;
    return top_unknown && iteration > 0;  // the first page may hold only the red zone
  }
  if (size <= cursor->budget && add_range(scratch, address, size)) return 0;
  scratch->stack.user_state = kAbiUserCapped;
  return 1;
}

// Adds the stack between the two, less its untouched pages if it would not fit with them. `top` may be 0.
static __noinline void add_stack(struct UserMemory* memory, u64 stack_pointer, u64 top) {
  struct Scratch* scratch = memory->scratch;
  struct Cursor* cursor = &scratch->cursor;
  cursor->address = (stack_pointer - kRedZone) & -kBlock;
  cursor->limit = ((top ? top : stack_pointer + kUnknownStackSize) + kBlock - 1) & -kBlock;
  u64 size = cursor->limit - cursor->address;
  if (top && size <= cursor->budget && add_range(scratch, cursor->address, size)) return;
  if (!top) scratch->stack.user_state = kAbiUserUnknownTop;
  cursor->missing_pages = kMaxMissingPages;
  bpf_loop(settings.max_stack_size / kSmallestPage + 2 * kMaxMissingPages, add_resident_page, memory, 0);
}

// Unwind rules may lead from a stack of the program's own making back to the thread's. Where the thread left that is
// not known, so its outermost part has to do.
static __noinline void add_own_stack(struct task_struct* task, struct UserMemory* memory) {
  u64 top = task->flags & PF_FORKNOEXEC && task->pid != task->tgid ? thread_pointer(task)
                                                                   : BPF_CORE_READ(task, mm, start_stack);
  top = top_at_clone(task) ?: top;
  u64 size = outermost_size();
  if (top && size + 2 * kBlock <= memory->scratch->cursor.budget) add_stack(memory, top - size + kRedZone, top);
}

// The kernel's ucontext is near the top of a signal stack, and holds a description of that stack.
static long find_interrupted_stack(u32 iteration, struct UserMemory* memory) {
  enum { kStackDescription = 16 };
  struct Cursor* cursor = &memory->scratch->cursor;
  u64 context = (cursor->limit & -16) - kLeastSignalFrame - iteration * 16ULL;
  u64 description[3];
  if (read_user(memory, description, sizeof(description), context + kStackDescription)) return 1;
  if (description[0] != cursor->address || description[2] != cursor->limit - cursor->address) return 0;
  cursor->offset = read_user_word(memory, context + kSignalContextStackPointer);
  return 1;
}

// Fills in the record's ranges from its registers, and returns their size.
static __noinline u64 plan_user_copy(struct task_struct* task, struct UserMemory* memory, u64 budget) {
  struct AbiStack* record = &memory->scratch->stack;
  struct Cursor* cursor = &memory->scratch->cursor;
  u64 stack_pointer = record->registers[kAbiStackPointer];
  cursor->budget = budget;
  struct RuntimeStacks* stacks = &memory->scratch->stacks;
  *stacks = (struct RuntimeStacks){};
  find_runtime_stacks(memory, thread_pointer(task), stacks);

  struct AbiRange signal_stack = {task->sas_ss_sp, task->sas_ss_size};
  if (contains(signal_stack, stack_pointer)) {
    add_stack(memory, stack_pointer, end_of(signal_stack));
    cursor->address = signal_stack.address;
    cursor->limit = end_of(signal_stack);
    cursor->offset = 0;
    bpf_loop((kLargestSignalFrame - kLeastSignalFrame) / 16, find_interrupted_stack, memory, 0);
    stack_pointer = cursor->offset;
  }
  if (stack_pointer) add_stack(memory, stack_pointer, find_top(task, stacks, stack_pointer));

  if (contains(stacks->task, stack_pointer)) {
    record->saved_frame = (struct AbiSavedFrame){};
    u64 left_at = find_runtime_callback(memory, stacks);
    if (left_at) add_stack(memory, left_at, find_top(task, stacks, left_at));
  } else if (stacks->task.size) {
    // A call into the vDSO changes stacks without saving the stack pointer.
    u64 left_at = record->saved_frame.stack_pointer;
    add_stack(memory, contains(stacks->task, left_at) ? left_at : stacks->task.address + kRedZone,
              end_of(stacks->task));
  } else if (record->user_state == kAbiUserUnknownTop) {
    add_own_stack(task, memory);
  }
  return budget - cursor->budget;
}
