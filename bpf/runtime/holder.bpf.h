// A wait for a runtime's global lock mostly ends by a timeout, so its waker does not tell who held the lock. A runtime
// therefore walks the holder's script frames after the waiter's own.
#pragma once

#include "capture.bpf.h"

static __always_inline void want_holder(struct Scratch* scratch, u64 holder) {
  if (scratch->stack.header.kind == kAbiWait && scratch->stack.task_state) scratch->runtime.holder.wanted = holder;
}

static __always_inline void begin_holder(struct Scratch* scratch, u64 thread_pointer) {
  scratch->runtime.holder.wanted = 0;
  scratch->runtime.holder.thread_pointer = thread_pointer ? thread_pointer : 1;
  scratch->trailer.holder.first_frame = scratch->trailer.frame_count;
}

// Call on reading a frame, whose `code` was at `address`. The holder may be running on another CPU. If the frame before
// has made way for another, this one need not be its caller, and the stack starts here.
static __noinline void check_holder_frame(struct UserMemory* memory, u64 address, u64 code) {
  struct Scratch* scratch = memory->scratch;
  struct RuntimeScratch* runtime = &scratch->runtime;
  if (!runtime->holder.thread_pointer) return;
  if (runtime->holder.callee_at && read_user_word(memory, runtime->holder.callee_at) != runtime->holder.callee) {
    scratch->trailer.frame_count = scratch->trailer.holder.first_frame;
  }
  runtime->holder.callee_at = address;
  runtime->holder.callee = code;
}

struct HolderSearch {
  struct Scratch* scratch;
  struct list_head* head;
  struct list_head* node;
};

static long match_holder(u32 i, struct HolderSearch* search) {
  struct list_head* node = search->node;
  search->node = node = BPF_CORE_READ(node, next);
  if (node == search->head) return 1;
  struct task_struct* task = (void*)node - bpf_core_field_offset(struct task_struct, thread_node);
  if (!is_pthread_of(search->scratch->runtime.holder.thread_pointer, probed_thread_pointer(task))) return 0;
  struct AbiHolder* holder = &search->scratch->trailer.holder;
  holder->tid = visible_tid(task);
  bpf_core_read_str(holder->name, sizeof(holder->name), &task->comm);
  return 1;
}

// The kernel says which thread it is, so a process can blame none but its own.
static __always_inline void identify_holder(struct task_struct* waiter, struct Scratch* scratch) {
  enum { kMostThreads = 1024 };
  if (!scratch->runtime.holder.thread_pointer) return;
  struct signal_struct* process = BPF_CORE_READ(waiter, signal);
  struct HolderSearch search = {scratch, &process->thread_head, &process->thread_head};
  bpf_loop(kMostThreads, match_holder, &search, 0);
  if (scratch->trailer.holder.tid) return;
  scratch->trailer.frame_count = scratch->trailer.holder.first_frame;
  scratch->trailer.flags &= ~kAbiMoreFrames;
}
