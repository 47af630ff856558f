// What the daemon and the BPF programs share outside the ring.
#pragma once

#include "profd/abi/records.h"

enum AbiScopeKind { kAbiScopeMachine, kAbiScopeCgroups, kAbiScopeProcess };
enum { kAbiScopePathSize = 256, kAbiInterruptEntries = 3 };

// Fixed before loading, so that the verifier removes what is not in use.
struct AbiSettings {
  __u64 pid_namespace;  // its inode number
  __u64 root_cgroup;    // of the daemon's cgroup namespace
  __u64 ring_size;
  __u64 max_stack_size;
  __u64 certain_wait;
  __u64 tick;
  struct AbiRange interrupt_entries[kAbiInterruptEntries];  // their text, without that of exceptions; or zeros
  __u64 scheduler_text_start;                               // the functions in which threads sleep
  __u64 scheduler_text_end;
  __u64 delayed_work_timer;  // the addresses of kernel functions, or 0
  __u64 writeback_work;
  __u64 event_interval;  // for an event that fires on every occurrence: the mean time between stacks on a CPU
  __u64 slow_call;       // if set, only calls of probed functions that take longer than this are recorded
  __s64 queue_to_count;  // from a CPU's run queue to its preempt count, if that is a per-CPU variable
  __u32 thread_slots;    // a power of two
  __u32 scope_kind;
  __s32 scope_pid;
  __u32 counter_count;
  __u8 scope_from_exec;
  __u8 scope_kernel_threads;  // beside its cgroups
  __u8 wait_stacks;
  __u8 has_doorbell;
  __u8 softirq_hooks;
  __u8 user_reads_safe;
  __u8 samples_time;
  __u8 counters_pinned;  // as BPF cannot learn for how long a counter was on the PMU
};

enum { kAbiRetakes = 256 };

// Written by the daemon while the programs run.
struct AbiControl {
  __u64 wait_interval;  // the budget: the mean time between chosen waits
  __u64 timer_weight;   // the time that a sample of the clock stands for
  __u64 normal_period;  // what threads outside a burst are thinned to
  __u64 burst_until;    // 0 unless the events run at a burst's rate
  __u64 burst_cgroup;
  __u64 name_secret;  // seeds the keys of script functions
  __s32 burst_pid;
  __u32 runtime_epoch;  // counts changes to the map of runtimes, so it is 0 while there are none
  __u32 cgroup_epoch;   // a change has every cgroup's path sent again
  __u32 first_sweep;
  __u32 hold_stack_sweep;      // the daemon has all the copies that it can keep
  __u32 retakes[kAbiRetakes];  // each in the place that it gives: spans whose open wait is to give its stack again
};

// The one list of what can be lost: the enum's name, and the name in `status` and the metrics.
#define PROFD_SAMPLE_LOSSES(X) X(kAbiSampleRingFull, "ring_full") X(kAbiSampleNested, "nested_too_deep")
#define PROFD_INCIDENTS(X)                    \
  X(kAbiWaitStackLost, "wait_stacks_lost")    \
  X(kAbiTotalsLost, "thread_totals_lost")     \
  X(kAbiThreadUntracked, "threads_untracked") \
  X(kAbiNoticeLost, "kernel_notices_lost")

#define PROFD_ENUMERATOR(name, text) name,
enum AbiLoss { PROFD_SAMPLE_LOSSES(PROFD_ENUMERATOR) PROFD_INCIDENTS(PROFD_ENUMERATOR) kAbiLossKinds };

struct AbiCounts {
  __u64 samples_sent;
  __u64 stacks_deferred;  // by the sleepable iterator, for want of room
  __u64 stacks_locked;    // sent without their user part, which the next sweep tries again
  __u64 spilled;
  __u64 lost[kAbiLossKinds];
};

#define PROFD_DELAY_BOUNDS_NS \
  {10000, 50000, 100000, 500000, 1000000, 5000000, 10000000, 50000000, 100000000, 1000000000}
enum { kAbiDelayBounds = 10 };

// The states of the sieves in sieves.h. Both start out as zeros.
struct AbiSieve {
  __s64 until_pick;
  __s64 left;  // until the marks are moved
};

struct AbiEventRun {
  __u64 length;
  __u64 left;
  __u64 pick;
};

enum { kAbiRivalOutsideScope = -1 };

// For each CPU.
struct AbiCpu {
  __u64 wait_to_record;  // when the thread that is coming in did, if it wants its stack taken
  __u64 rival;           // the span that had the CPU before it, or 0 if the CPU was idle
  __u64 delay_sum;
  __u64 delay_counts[kAbiDelayBounds + 1];
  __u64 softirq_task;  // the task under the softirq that is being served, or 0
  __u64 softirq;
  __u64 handler;  // the hard-interrupt handler that is running, or 0
  __u64 handler_began;
  struct AbiEventRun event_run;
  __u64 event_backlog;
  struct AbiCounter counters[kAbiMaxCounters];
};

struct AbiRecentUsage {
  __u32 epoch;
  __u32 stacks;
};

struct AbiHandlerKey {
  __u64 handler;
  __u32 irq;
  __u32 cpu;
};

struct AbiHandlerTime {
  __u64 total;
  __u64 first_run;
  __u64 last_run;
  char name[kAbiLabelSize];
};
