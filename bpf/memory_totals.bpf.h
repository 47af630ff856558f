// The kernel's count of a process's resident pages.
#pragma once

#include "common.bpf.h"

const volatile __u8 memory_totals = 0;

// From Linux 6.2 on. The count lacks what each CPU has yet to add to it, which is at most a small batch.
struct mm_struct___batched {
  struct percpu_counter rss_stat[NR_MM_COUNTERS];
} __attribute__((preserve_access_index));

struct mm_rss_stat___plain {
  atomic64_t count[NR_MM_COUNTERS];
} __attribute__((preserve_access_index));

struct mm_struct___plain {
  struct mm_rss_stat___plain rss_stat;
} __attribute__((preserve_access_index));

#define RESIDENT_PAGES(mm, kind)                                                 \
  (bpf_core_field_exists(((struct mm_struct___batched*)0)->rss_stat[kind].count) \
       ? BPF_CORE_READ((struct mm_struct___batched*)(mm), rss_stat[kind].count)  \
       : BPF_CORE_READ((struct mm_struct___plain*)(mm), rss_stat.count[kind].counter))

// A kernel thread, or the child of a vfork, only borrows its memory.
static __always_inline struct AbiResident resident_of(struct task_struct* task) {
  struct mm_struct* mm = BPF_CORE_READ(task, mm);
  if (!memory_totals || !mm || is_kernel_thread(task) || task->vfork_done) return (struct AbiResident){};
  s64 anonymous = RESIDENT_PAGES(mm, MM_ANONPAGES);
  s64 shared = RESIDENT_PAGES(mm, MM_SHMEMPAGES);
  return (struct AbiResident){anonymous > 0 ? anonymous : 0, shared > 0 ? shared : 0};
}
