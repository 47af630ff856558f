// Walks a thread's Ruby control frames, and tells what the thread is waiting for: a stripped build's stack does not.
#pragma once

#include "holder.bpf.h"
#include "ruby_names.bpf.h"

// The same from 3.1 to 3.4.
enum {
  kRubyThreadRactor = 24,
  kRubyContextStack = 0,
  kRubyContextStackWords = 8,
  kRubyContextFrame = 16,
  kRubyContextTag = 24,  // the innermost place on the C stack that catches exceptions
  kRubyContextThread = 48,
  kRubyFramePc = 0,
  kRubyFrameCode = 16,
  kRubyFrameEnvironment = 32,
  kRubyFrameKindMask = 0x7fff0001,
  kRubyFrameOfCMethod = 0x55550001,
  kRubyDummyFrame = 0x79990001,
  kRubyCalledFromC = 0x20,
  kRubyFrameInC = 0x80,
};

static __always_inline u64 ruby_thread_id(struct Capture* capture, u64 thread) {
  const struct AbiRubyLayout* layout = ruby_layout(capture);
  u64 native = layout->thread_native ? read_user_word(&capture->memory, thread + layout->thread_native) : thread;
  return ruby_field(capture, native, layout->native_id);
}

// A thread is known by its execution context, which points back to it, and by its id, which is pthread_self().
// True if the search is over: at a thread, or at a page that is missing, where each further read would fault.
static __noinline bool try_ruby_slot(struct Capture* capture, u64 slot) {
  const struct AbiRubyLayout* layout = ruby_layout(capture);
  struct RuntimeScratch* runtime = &capture->memory.scratch->runtime;
  u64 thread = 0;
  if (read_user(&capture->memory, &thread, sizeof(thread), slot)) return true;
  u64 context = ruby_field(capture, thread, layout->thread_context);
  if (!context || ruby_field(capture, context, kRubyContextThread) != thread) return false;
  if (!is_pthread_of(ruby_thread_id(capture, thread), runtime->thread_pointer)) return false;
  runtime->hint = slot;
  ruby_walk(capture)->thread = thread;
  return true;
}

static long search_ruby_slots(u32 i, struct Capture* capture) {
  return try_ruby_slot(capture, static_tls_word(capture->memory.scratch->runtime.thread_pointer, i));
}

// Ruby's TLS comes first, unless a preloaded allocator has kilobytes before it. A thread that is not Ruby's is searched
// that far only now and then: its hint counts the failures.
static __always_inline void find_ruby_thread(struct Capture* capture) {
  enum { kNearWords = 32, kFarWords = 1024, kFarInterval = 64 };
  struct RuntimeScratch* runtime = &capture->memory.scratch->runtime;
  if (runtime->hint >= kFarInterval) try_ruby_slot(capture, runtime->hint);
  if (ruby_walk(capture)->thread) return;
  u64 failures = runtime->hint < kFarInterval ? runtime->hint : 0;
  runtime->hint = (failures + 1) % kFarInterval;
  bpf_loop(failures & (failures - 1) ? kNearWords : kFarWords, search_ruby_slots, capture, 0);
}

static __noinline void open_ruby_stack(struct Capture* capture, u64 thread) {
  struct RubyWalk* walk = ruby_walk(capture);
  struct Scratch* scratch = capture->memory.scratch;
  u64 context = ruby_field(capture, thread, ruby_layout(capture)->thread_context);
  walk->frame = walk->end = 0;
  if (!read_block(&capture->memory, context, kRubyContextFrame + 8)) return;
  walk->frame = BLOCK_FIELD(scratch, u64, kRubyContextFrame);
  walk->end = BLOCK_FIELD(scratch, u64, kRubyContextStack) + BLOCK_FIELD(scratch, u64, kRubyContextStackWords) * 8;
}

static __always_inline long end_ruby_aside(struct Capture* capture, u64 key) {
  capture->memory.scratch->trailer.facts[kAbiRubyStateKey] = key;
  ruby_walk(capture)->aside = false;
  open_ruby_stack(capture, ruby_walk(capture)->thread);
  return 0;
}

// The frames have run out. Goes on with the holder's, if they are wanted.
static __always_inline long end_ruby_thread(struct Capture* capture) {
  struct Scratch* scratch = capture->memory.scratch;
  u64 holder = scratch->runtime.holder.wanted;
  u64 context = read_user_word(&capture->memory, ruby_walk(capture)->thread + ruby_layout(capture)->thread_context);
  place_script_frames(scratch, read_user_word(&capture->memory, context + kRubyContextTag));
  if (!holder || ruby_walk(capture)->frame < ruby_walk(capture)->end) return 1;
  begin_holder(scratch, ruby_thread_id(capture, holder));
  open_ruby_stack(capture, holder);
  return 0;
}

static long add_ruby_frame(u32 i, struct Capture* capture) {
  const struct AbiRubyLayout* layout = ruby_layout(capture);
  struct Scratch* scratch = capture->memory.scratch;
  struct AbiFunctionName* name = &scratch->runtime.name;
  struct RubyWalk* walk = ruby_walk(capture);
  if (walk->frame >= walk->end || !read_block(&capture->memory, walk->frame, kRubyFrameEnvironment + 8)) {
    return walk->aside ? end_ruby_aside(capture, 0) : end_ruby_thread(capture);
  }
  check_holder_frame(&capture->memory, walk->frame + kRubyFrameCode, BLOCK_FIELD(scratch, u64, kRubyFrameCode));
  walk->frame += layout->frame_size;
  walk->pc = BLOCK_FIELD(scratch, u64, kRubyFramePc);
  walk->cursor = BLOCK_FIELD(scratch, u64, kRubyFrameEnvironment);
  walk->flags = read_user_word(&capture->memory, walk->cursor);
  bool read = true;
  if ((walk->flags & kRubyFrameKindMask) == kRubyFrameOfCMethod && walk->aside) {
    // The name of a method in C is out of reach, but its class tells enough.
    clear_text(&name->name);
    clear_text(&name->file);
    walk->method = walk->file_in_name = name->first_line = 0;
  } else if (walk->flags & kRubyFrameInC || (walk->flags & kRubyFrameKindMask) == kRubyDummyFrame || !walk->pc) {
    return 0;
  } else {
    read = read_ruby_code(capture, BLOCK_FIELD(scratch, u64, kRubyFrameCode));
  }
  u64 key = 0;
  if (read) {
    read_ruby_owner(capture);
    key = announce_function(scratch->slot);
  }
  if (walk->aside) return end_ruby_aside(capture, key);
  u32 line = key && layout->lines ? ruby_line(capture) : 0;
  if (!add_script_frame(scratch, key, walk->flags & kRubyCalledFromC ? kAbiEndsRun : 0, line)) walk->frame = 0;
  return 0;
}

// From its end, where a thread that has just begun to wait is. The nodes lie inside the threads.
static long search_ruby_gvl_queue(u32 i, struct Capture* capture) {
  enum { kPrevious = 8, kNodesEnd = 128 };
  struct RubyWalk* walk = ruby_walk(capture);
  walk->cursor = ruby_field(capture, walk->cursor, kPrevious);
  if (walk->cursor - walk->thread < kNodesEnd) walk->found = true;
  return walk->found || !walk->cursor || walk->cursor == walk->limit;
}

static __always_inline bool is_ruby_collecting(struct Capture* capture) {
  enum { kCollectingFlag = 1 << 5 };
  const struct AbiRubyLayout* layout = ruby_layout(capture);
  struct UserMemory* memory = &capture->memory;
  if (!layout->vm_heap) return false;
  u64 vm = read_user_word(memory, ruby_walk(capture)->thread + kRubyThreadVm);
  return read_user_word(memory, read_user_word(memory, vm + layout->vm_heap) + layout->heap_flags) & kCollectingFlag;
}

// A sleeper has a function that would wake it. Once that has been called, it has an interrupt to handle.
static __always_inline bool was_ruby_asleep(struct Capture* capture) {
  enum { kContextInterrupts = 32, kWakeUpOrSignal = 2 | 8, kWakerBeforeMutex = 16 };
  const struct AbiRubyLayout* layout = ruby_layout(capture);
  struct UserMemory* memory = &capture->memory;
  u64 thread = ruby_walk(capture)->thread;
  u64 context = read_user_word(memory, thread + layout->thread_context);
  return read_user_word(memory, thread + layout->thread_wanted_mutex - kWakerBeforeMutex) ||
         read_user_word(memory, context + kContextInterrupts) & kWakeUpOrSignal;
}

// Leaves in walk->body the other thread that has the GVL, if any. A wait's stack is often taken as the wait ends, and
// from 3.3 the thread has by then been handed the GVL, whatever it waited for.
static __noinline enum AbiRubyState ruby_state(struct Capture* capture) {
  enum { kMostWaiters = 256 };
  const struct AbiRubyLayout* layout = ruby_layout(capture);
  struct RubyWalk* walk = ruby_walk(capture);
  struct UserMemory* memory = &capture->memory;
  struct AbiStack* record = &memory->scratch->stack;
  u64 futex = record->flags & kAbiInSyscall ? record->registers[kAbiFirstArgument] : 0;
  bool on_own_condition = futex && layout->native_size &&
                          futex - read_user_word(memory, walk->thread + layout->thread_native) < layout->native_size;
  u64 gvl = read_user_word(memory, walk->thread + kRubyThreadRactor) + layout->ractor_gvl;
  walk->body = read_user_word(memory, gvl + layout->gvl_holder);
  if (walk->body == walk->thread) {
    if (!on_own_condition) return is_ruby_collecting(capture) ? kAbiRubyCollecting : kAbiRubyPlain;
    walk->body = 0;
  }
  if (!(record->flags & kAbiInSyscall) || record->header.kind == kAbiWaker) return kAbiRubyPlain;
  walk->found = false;
  walk->cursor = walk->limit = gvl + layout->gvl_queue;
  bpf_loop(kMostWaiters, search_ruby_gvl_queue, capture, 0);
  if (walk->found || futex - gvl < layout->gvl_size) return kAbiRubyInGvl;
  if (read_user_word(memory, walk->thread + layout->thread_wanted_mutex)) return kAbiRubyInMutex;
  if (read_user_word(memory, walk->thread + layout->thread_blocking_region)) {
    return on_own_condition ? kAbiRubyInGvl : kAbiRubyPlain;
  }
  return on_own_condition && !was_ruby_asleep(capture) ? kAbiRubyInGvl : kAbiRubyAsleep;
}

static __always_inline void capture_ruby(struct Capture* capture) {
  const struct AbiRubyLayout* layout = ruby_layout(capture);
  struct Scratch* scratch = capture->memory.scratch;
  struct RubyWalk* walk = ruby_walk(capture);
  if (scratch->runtime.thread_pointer) find_ruby_thread(capture);
  if (!walk->thread) return;
  if (layout->classes != kAbiRubyInFields) learn_ruby_name_id(capture);
  scratch->trailer.facts[kAbiRubyState] = ruby_state(capture);
  u64 state = ONCE(scratch->trailer.facts[kAbiRubyState]);
  if (state == kAbiRubyInGvl) want_holder(scratch, walk->body);
  walk->aside = state == kAbiRubyAsleep;
  open_ruby_stack(capture, walk->thread);
  bpf_loop(4 * kAbiMaxScriptFrames, add_ruby_frame, capture, 0);
  if (walk->frame < walk->end) scratch->trailer.flags |= kAbiMoreFrames;
}
