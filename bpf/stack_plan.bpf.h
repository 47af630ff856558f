// Decides which ranges of user memory hold the used part of a thread's stack.
#pragma once

#include "thread.bpf.h"

enum {
  kPage = 4096,
  kBlock = 512,  // ranges start and end on a multiple of this
  kRedZone = 128,
  // How far above the stack pointer a known top may be and still belong to the same stack.
  kMainStackReach = 120 << 20,
  kThreadStackReach = 8 << 20,
  kUnknownStackSize = 64 << 10,
  // A page that is not resident costs 1.6 µs to find out, so only this many are tried...
  kMaxMissingPages = 288,
  // ...before the search goes on this far below the top, at most. So does a copy that is about to reach the cap, as
  // frame pointers lead only as far as the C library's frames.
  kOutermostSize = 32 << 10,
  kFramePointer = 6,
  kStackPointer = 7,
};

struct UserMemory {
  struct task_struct* remote;  // the task, if it is not the current one: only a sleepable program can read that
  struct Scratch* scratch;
  struct Thread* must_still_wait;  // if this thread has run meanwhile, the copy is torn
};

// The start of the Go runtime's `g`. Go 1.25 moved the frame pointer down a word.
struct Goroutine {
  u64 stack_low;
  u64 stack_high;
  u64 unused[4];
  u64 machine;
  u64 saved_stack_pointer;
  u64 saved_program_counter;
  u64 more_unused[3];
  u64 saved_frame_pointer[2];
};

// The stacks of a Go thread: that of the `g` in its TLS, and that of the goroutine which it is working for.
struct GoStacks {
  struct AbiRange own;
  struct AbiRange goroutine;
  u64 machine;
};

static __always_inline long read_user(struct UserMemory* memory, void* to, u32 size, u64 address) {
  return memory->remote ? bpf_copy_from_user_task(to, size, (void*)address, memory->remote, 0)
                        : bpf_probe_read_user(to, size, (void*)address);
}

static __always_inline u64 read_user_word(struct UserMemory* memory, u64 address) {
  u64 word = 0;
  read_user(memory, &word, sizeof(word), address);
  return word;
}

static __always_inline bool contains(struct AbiRange range, u64 address) {
  return address - range.address < range.size;
}
static __always_inline u64 end_of(struct AbiRange range) { return range.address + range.size; }
static __always_inline bool looks_like_pointer(u64 word) { return word >= 0x10000 && word >> 47 == 0 && word % 8 == 0; }

static __noinline bool read_goroutine(struct UserMemory* memory, u64 address, struct Goroutine* g) {
  return looks_like_pointer(address) && read_user(memory, g, sizeof(*g), address) == 0 &&
         g->stack_high - g->stack_low - 1 < 1 << 30 && looks_like_pointer(g->stack_high) &&
         looks_like_pointer(g->machine);
}

static __noinline void find_go_stacks(struct UserMemory* memory, u64 tls, struct GoStacks* stacks) {
  struct Goroutine g;
  if (!looks_like_pointer(tls) || !read_goroutine(memory, read_user_word(memory, tls - 8), &g)) return;
  stacks->own = (struct AbiRange){g.stack_low, g.stack_high - g.stack_low};
  u64 machine = stacks->machine = g.machine;
  // The offset of m.curg depends on the version. The right word is a goroutine that points back.
  for (u64 offset = 184; offset <= 200; offset += 8) {
    if (!read_goroutine(memory, read_user_word(memory, machine + offset), &g) || g.machine != machine) continue;
    stacks->goroutine = (struct AbiRange){g.stack_low, g.stack_high - g.stack_low};
    u64 frame = g.saved_frame_pointer[0];
    if (!contains(stacks->goroutine, frame)) frame = g.saved_frame_pointer[1];
    memory->scratch->stack.goroutine = (struct AbiGoroutine){g.saved_stack_pointer, g.saved_program_counter, frame};
    return;
  }
}

// Where the system stack was left, if C code on it has called back into Go, or 0. Makes that stack `own`.
static __noinline u64 find_go_callback(struct UserMemory* memory, struct GoStacks* stacks) {
  enum { kIdleSystemStackSize = 192 };  // more than mstart uses, and less than any callback
  struct Goroutine system;
  if (!read_goroutine(memory, read_user_word(memory, stacks->machine), &system)) return 0;
  stacks->own = (struct AbiRange){system.stack_low, system.stack_high - system.stack_low};
  u64 left_at = system.saved_stack_pointer;
  return contains(stacks->own, left_at) && system.stack_high - left_at > kIdleSystemStackSize ? left_at : 0;
}

static __always_inline u64 nearer_top(u64 best, u64 candidate, u64 stack_pointer, u64 reach) {
  return candidate - stack_pointer < reach && (!best || candidate < best) ? candidate : best;
}

// 0 if unknown. glibc keeps a thread's TLS just above its stack, except that of the thread that ran exec.
static __noinline u64 find_top(struct task_struct* task, u64 top_at_clone, struct GoStacks* go, u64 stack_pointer) {
  if (contains(go->goroutine, stack_pointer)) return end_of(go->goroutine);
  u64 top = nearer_top(0, BPF_CORE_READ(task, mm, start_stack), stack_pointer, kMainStackReach);
  top = nearer_top(top, top_at_clone, stack_pointer, kThreadStackReach);
  if (task->flags & PF_FORKNOEXEC) top = nearer_top(top, task->thread.fsbase, stack_pointer, kThreadStackReach);
  // Go's idea of a system stack leaves out the C frames that started the thread.
  if (contains(go->own, stack_pointer) && top - end_of(go->own) > kUnknownStackSize) return end_of(go->own);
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

static long add_resident_page(u32 iteration, struct UserMemory* memory) {
  struct Scratch* scratch = memory->scratch;
  struct Cursor* cursor = &scratch->cursor;
  bool top_unknown = scratch->stack.user_state == kAbiUserUnknownTop;
  if (cursor->address >= cursor->limit) return 1;
  u64 outermost = min_u64(kOutermostSize, settings.max_stack_size / 8 & -kBlock);
  bool last_chance = scratch->stack.range_count > 0 && cursor->budget - outermost < kPage;
  if ((last_chance || !cursor->missing_pages) && !top_unknown && cursor->limit - cursor->address > outermost) {
    cursor->address = cursor->limit - outermost;
    scratch->stack.user_state = kAbiUserCapped;
  }
  u64 address = cursor->address;
  u64 size = min_u64(kPage - address % kPage, cursor->limit - address);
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
  bpf_loop(settings.max_stack_size / kPage + 2 * kMaxMissingPages, add_resident_page, memory, 0);
}

// The kernel's ucontext is near the top of a signal stack, and holds a description of that stack.
static long find_interrupted_stack(u32 iteration, struct UserMemory* memory) {
  enum { kStackDescription = 16, kSavedStackPointer = 160, kLeastSignalFrame = 896 };
  struct Cursor* cursor = &memory->scratch->cursor;
  u64 context = (cursor->limit & -16) - kLeastSignalFrame - iteration * 16ULL;
  u64 description[3];
  if (read_user(memory, description, sizeof(description), context + kStackDescription)) return 1;
  if (description[0] != cursor->address || description[2] != cursor->limit - cursor->address) return 0;
  cursor->offset = read_user_word(memory, context + kSavedStackPointer);
  return 1;
}

// Fills in the record's ranges from its registers, and returns their size.
static __noinline u64 plan_user_copy(struct task_struct* task, u64 top_at_clone, struct UserMemory* memory,
                                     u64 budget) {
  enum { kSignalContextSteps = 768 };  // enough for the largest XSAVE area
  struct AbiStack* record = &memory->scratch->stack;
  struct Cursor* cursor = &memory->scratch->cursor;
  u64 stack_pointer = record->registers[kStackPointer];
  cursor->budget = budget;
  struct GoStacks go = {};
  find_go_stacks(memory, task->thread.fsbase, &go);

  struct AbiRange signal_stack = {task->sas_ss_sp, task->sas_ss_size};
  if (contains(signal_stack, stack_pointer)) {
    add_stack(memory, stack_pointer, end_of(signal_stack));
    cursor->address = signal_stack.address;
    cursor->limit = end_of(signal_stack);
    cursor->offset = 0;
    bpf_loop(kSignalContextSteps, find_interrupted_stack, memory, 0);
    stack_pointer = cursor->offset;
  }
  if (stack_pointer) add_stack(memory, stack_pointer, find_top(task, top_at_clone, &go, stack_pointer));

  if (contains(go.goroutine, stack_pointer)) {
    record->goroutine = (struct AbiGoroutine){};
    u64 left_at = find_go_callback(memory, &go);
    if (left_at) add_stack(memory, left_at, find_top(task, top_at_clone, &go, left_at));
  } else if (go.goroutine.size) {
    // A call into the vDSO changes stacks without saving the stack pointer.
    u64 left_at = record->goroutine.stack_pointer;
    add_stack(memory, contains(go.goroutine, left_at) ? left_at : go.goroutine.address + kRedZone,
              end_of(go.goroutine));
  }
  return budget - cursor->budget;
}
