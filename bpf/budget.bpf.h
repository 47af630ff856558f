// Holds the number of stacks to a budget. A choice is always made by a chance that is known beforehand,
// so the daemon can weight each stack to keep sums unbiased.
#pragma once

#include "probed_call.bpf.h"
#include "thread.bpf.h"
// After random_below.
#include "profd/abi/sieves.h"

// A backlog is the time at which the stacks taken so far are paid for.
enum {
  kFreeBacklog = SECOND,
  kDoublingBacklog = SECOND / 2,
  kMaxDoublings = 40,
  kProcessSlots = 256,
  kUsageHalfLifeShift = 31,  // about 2 s
  kUsageUnit = 16,
  kIdleRarity = 8,
};

__u64 wait_backlog = 0;
struct AbiRecentUsage usage_of_all = {};  // in 1 / kUsageUnit of a stack
struct AbiRecentUsage usage_by_process[kProcessSlots] = {};

static __always_inline void pay(u64* backlog, u64 interval, u64 now) { *backlog = max_u64(*backlog, now) + interval; }

// How much rarer stacks must be: 1 while the backlog is short, then doubling as it grows.
static __always_inline u64 scarcity(u64 backlog, u64 now) {
  if (backlog < now + kFreeBacklog) return 1;
  u64 excess = backlog - now - kFreeBacklog;
  u64 factor = 1ULL << min_u64(excess / kDoublingBacklog, kMaxDoublings);
  return factor + factor * (excess % kDoublingBacklog * 16 / kDoublingBacklog) / 16;
}

static __always_inline u64 recent_stacks(struct AbiRecentUsage* usage, u64 now) {
  u32 epoch = now >> kUsageHalfLifeShift;
  if ((s32)(epoch - usage->epoch) > 0) {
    usage->stacks = (u64)usage->stacks >> min_u64(epoch - usage->epoch, 32);
    usage->epoch = epoch;
  }
  return usage->stacks;
}

// By name, so that a server's worker processes count as one. Kernel threads count as one too.
static __always_inline u64 process_slot(struct task_struct* task) {
  u64 name[2] = {};
  if (!is_kernel_thread(task)) read_process_name(task, (char*)name);
  return (name[0] * 31 + name[1]) * 0x9e3779b97f4a7c15 >> 56;
}

static __always_inline struct AbiRecentUsage* usage_of_process(u64 slot) {
  return &usage_by_process[slot % kProcessSlots];
}

// The length from which this process's waits are certain to be chosen. Scarcity applies by the cube of its share of
// recent stacks, so a pool of thousands of threads raises its own threshold and hardly anyone else's.
VERIFIED_ONCE u64 wait_threshold(u64 process, u64 now) {
  u64 factor = scarcity(wait_backlog, now);
  if (factor == 1) return settings.certain_wait;
  u64 share =
      min_u64((recent_stacks(usage_of_process(process), now) << 12) / (recent_stacks(&usage_of_all, now) + 1), 4096);
  u64 sixteenths = (((factor * share) >> 8) * share >> 12) * share >> 12;
  return settings.certain_wait / 16 * min_u64(max_u64(sixteenths, 16), 1 << 28);
}

VERIFIED_ONCE int pay_for_wait(u64 process, u64 now) {
  pay(&wait_backlog, control.wait_interval, now);
  struct AbiRecentUsage* usage = usage_of_process(process);
  usage->stacks = recent_stacks(usage, now) + kUsageUnit;
  usage_of_all.stacks = recent_stacks(&usage_of_all, now) + kUsageUnit;
  return 0;
}

// The first sieve, on every wait: true with the chance length / certain_wait.
static __always_inline bool is_candidate(struct AbiSieve* sieve, u64 length) {
  return sieve_wait(sieve, length, settings.certain_wait);
}

// Most waits on a quiet machine are of kernel threads with nothing to do, and those are of little interest.
static __always_inline u64 dullness(struct task_struct* task, struct Thread* thread) {
  return is_kernel_thread(task) && thread->task_state & (TASK_INTERRUPTIBLE | TASK_NOLOAD) ? kIdleRarity : 1;
}

// The second sieve, which brings a candidate's chance to length / threshold.
static __always_inline bool choose_candidate(struct task_struct* task, struct Thread* thread, u64 length, u64 now) {
  if (!admit_stack(task, false)) return false;
  u64 process = process_slot(task);
  thread->wait.threshold = wait_threshold(process, now) * dullness(task, thread);
  if (random_below(thread->wait.threshold) >= max_u64(length, settings.certain_wait)) return false;
  pay_for_wait(process, now);
  return true;
}
