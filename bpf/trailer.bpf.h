// Has the runtime of a process, if the daemon has named one, add what cannot wait to a stack record.
#pragma once

#include "runtime/holder.bpf.h"
#include "runtime/registry.bpf.h"

#define HAD_TRAILER 0xffffffffU  // in Thread::runtime_epoch

// After the registers have been taken. True if the daemon should be woken.
static __noinline bool capture_trailer(struct task_struct* task, struct UserMemory* memory) {
  struct Scratch* scratch = memory->scratch;
  struct AbiTrailer* trailer = &scratch->trailer;
  u32 epoch = WITH_RUNTIMES ? ONCE(control.runtime_epoch) : 0;
  scratch->stack.image = image_of(task);
  struct Thread* thread = thread_of(task);
  if (thread) thread->runtime_epoch = epoch;
  if (WITH_RUNTIMES) scratch->runtime.hint = thread ? thread->runtime_hint : 0;
  if (!epoch) return false;
  struct Capture capture = {*memory, find_runtime(scratch->stack.image, &scratch->runtime.bias)};
  if (!capture.runtime) return false;
  __builtin_memset(trailer, 0, offsetof(struct AbiTrailer, frames));
  __builtin_memset(scratch->runtime.walk, 0, sizeof(scratch->runtime.walk));
  __builtin_memset(&scratch->runtime.holder, 0, sizeof(scratch->runtime.holder));
  clear_text(&scratch->runtime.name.owner);
  trailer->layout = capture.runtime->id;
  scratch->runtime.thread_pointer = thread_pointer(task);
  scratch->runtime.sent_a_name = false;
  capture_by_kind(&capture);
  identify_holder(task, scratch);
  scratch->stack.trailer_size = offsetof(struct AbiTrailer, frames) + trailer->frame_count * sizeof(trailer->frames[0]);
  thread = thread_of(task);
  if (thread) {
    thread->runtime_hint = scratch->runtime.hint;
    thread->runtime_epoch = HAD_TRAILER;
  }
  return scratch->runtime.sent_a_name & capture.runtime->wake_for_names;
}

static __always_inline bool may_have_missed_trailer(struct task_struct* task, struct Thread* thread, u32 epoch) {
  return thread->runtime_epoch != HAD_TRAILER && thread->runtime_epoch != epoch && task->mm;
}

// Whether a sleeping thread's stack was taken before its runtime was known, and should be taken again.
static __always_inline bool missed_trailer(struct task_struct* task, struct Thread* thread) {
  u32 epoch = ONCE(control.runtime_epoch);
  if (!may_have_missed_trailer(task, thread, epoch)) return false;
  thread->runtime_epoch = epoch;
  u64 bias;
  return find_runtime(image_of(task), &bias) != NULL;
}
