// What the BPF programs send to the daemon. Plain C, and without padding: the daemon hashes these by their bytes.
#pragma once

#ifndef __bpf__
#include <linux/types.h>
#endif

#include "profd/abi/arch/cpu.h"

enum {
  kAbiCommSize = 16,
  kAbiNamesSize = 48,
  kAbiLabelSize = 32,
  kAbiCgroupPathSize = 1024,
  kAbiMaxArgumentsSize = 16384,
  kAbiMaxKernelDepth = 127,
  kAbiMaxRanges = 8,
  kAbiMaxProbedReturns = 64,  // the kernel's MAX_URETPROBE_DEPTH
  kAbiMaxCounters = 6,
  kAbiWholeShare = 1 << 12,
  kAbiSomeSoftirq = 127,  // in place of a vector, which the stack then tells
};

enum AbiRecordKind {
  kAbiSample,        // AbiStack
  kAbiNmiSample,     // AbiStack, inside a hard-interrupt handler
  kAbiWait,          // AbiStack
  kAbiWaker,         // AbiStack
  kAbiAllocation,    // AbiStack
  kAbiClaim,         // AbiStack: see memory.h
  kAbiOomTrigger,    // AbiStack, of the thread that wanted the memory that was not there
  kAbiCensus,        // AbiCensus
  kAbiOomKill,       // AbiOomKill
  kAbiTotals,        // AbiTotals
  kAbiCgroup,        // AbiCgroup
  kAbiFunctionName,  // AbiFunctionName
  kAbiExec,          // AbiExec
  kAbiModuleLoaded,  // AbiNotice, as are the rest
  kAbiModuleFreed,
  kAbiCpuChanged,
  kAbiSweepWanted,
};

struct AbiHeader {
  __u32 kind;
  __u32 cpu;
  __u64 time;
};

enum AbiThreadKind { kAbiUserThread, kAbiKernelThread, kAbiIdleThread, kAbiOutsideScope };

struct AbiThread {
  // Numbers one stretch of a thread's life in scope; an exec starts another. 0 if the thread has no totals.
  __u64 span;
  __u64 cgroup;
  __s32 pid;  // in the daemon's pid namespace, or 0
  __s32 tid;
  __u64 kind;
  __u64 executable;           // the same for one build of one file; 0 for a kernel thread
  __u64 invocation;           // stands for one exec, in the process and in those that it forks; 0 for a kernel thread
  char names[kAbiNamesSize];  // the thread's and then, kAbiCommSize on, the process's; or a kernel thread's full name
};

enum AbiCauseKind { kAbiNoWork, kAbiCauseUnknown, kAbiCauseProcess, kAbiCauseCgroup, kAbiCauseShared };

struct AbiCause {
  __u32 kind;
  __s32 pid;
  __u64 cgroup;
  char process[kAbiCommSize];
};

struct AbiWork {
  __u64 function;
  struct AbiCause cause;
  char workqueue[kAbiLabelSize];
};

// One absence from the CPU: blocked from `began` to `woken`, then runnable until `ended`. 0 is "not yet".
struct AbiWait {
  __u64 began;
  __u64 woken;
  __u64 ended;
  __u64 threshold;        // a wait of length L had the chance L / threshold of being chosen
  __u32 throttled_share;  // of the runnable part that no earlier sweep reported
  __s32 cpu;              // in totals: the one that it waited for
  __u64 quota_cgroup;     // whose CPU quota held it for that share
};

enum AbiUserState {
  kAbiUserNone,  // a kernel thread, or inside exec or exit
  kAbiUserWhole,
  kAbiUserCapped,
  kAbiUserShrunk,  // because the ring was filling
  kAbiUserUnknownTop,
  kAbiUserNoRoom,  // from here on, nothing was copied
  kAbiUser32Bit,
  kAbiUserOtherNamespace,
  kAbiUserUnsafeKernel,
  kAbiUserMapLocked,
};

enum AbiStackFlags {
  kAbiInSyscall = 1 << 0,
  kAbiHasHoles = 1 << 1,
  kAbiInIowait = 1 << 2,
  kAbiBlockedChosen = 1 << 3,  // else the wait was chosen for its runnable part alone
  kAbiSpansSweep = 1 << 4,     // the thread's totals say how long the wait was; this only brings its stack
  kAbiBystander = 1 << 5,      // the waker is an interrupt
  kAbiAwaitsClient = 1 << 12,  // if the wait is on a socket, that one was accepted, or is open to anyone
  kAbiAwaitsServer = 1 << 13,  // the same for one that the process connected
  kAbiAtBreakpoint = 1 << 15,  // the program counter was past a uprobe's, and has been moved back onto it
};

struct AbiRange {
  __u64 address;
  __u64 size;
};

struct AbiFrameLink {
  __u64 address;
  __u64 caller_frame;
  __u64 return_address;
};

// Where a runtime's task left off when its thread went to the system stack.
struct AbiSavedFrame {
  __u64 stack_pointer;
  __u64 program_counter;
  __u64 frame_pointer;
  __u64 link_register;
};

// A call whose return address a return probe has replaced.
struct AbiProbedReturn {
  __u64 stack_pointer;  // at the function's entry
  __u64 return_address;
};

// A process's memory as exec laid it out.
struct AbiImage {
  __u64 id;          // shared with its forks
  __u64 executable;  // shared with all that run the same file
  __u64 code_start;
};

// Followed by the kernel's addresses, the trailer, the probed returns, the bytes of each range, and the links.
struct AbiStack {
  struct AbiHeader header;
  struct AbiThread thread;
  __u64 sequence;  // of a sample: how many were sent before it; of a claim, its number
  __u64 weight;    // of a sample; of a claim, in pages
  __u64 subject;   // of a waker, the span that it woke; of an NMI sample, the handler; of a block, its address
  struct AbiWait wait;
  struct AbiWork work;
  __u64 thread_function;
  __u32 task_state;
  __s32 softirq;
  __u16 flags;
  __u8 user_state;
  __u8 range_count;
  __u16 kernel_depth;
  __u16 link_count;
  __u64 probe_page;  // the kernel's code for uprobes, which starts with what probed calls return to; or 0
  __u64 probed_count;
  __u64 trailer_size;  // of an AbiTrailer, or 0
  struct AbiImage image;
  struct AbiSavedFrame saved_frame;
  __u64 registers[kAbiRegisters];
  struct AbiRange ranges[kAbiMaxRanges];
};

// Since the span began.
struct AbiUsage {
  __u64 running;
  __u64 user_ticks;
  __u64 system_ticks;
  __u64 voluntary_switches;
  __u64 involuntary_switches;
  __u64 migrations;
};

struct AbiCounter {
  __u64 count;
  __u64 enabled;
  __u64 running;
};

// A process's pages.
struct AbiResident {
  __u32 anonymous;
  __u32 shared;
};

enum AbiTotalsFlags {
  kAbiSpanEnded = 1 << 0,
  kAbiStackWanted = 1 << 1,  // the sleepable iterator has this thread to visit
  kAbiSpanBorn = 1 << 2,     // it began with a fork or an exec
  kAbiProcessEnded = 1 << 3,
  kAbiSlowCall = 1 << 7,  // the span is a call of a probed function, which has returned and was slow
  kAbiStatusShift = 32,   // of an ended process's status, as wait(2) gives it
};

// Only the configured counters are sent.
struct AbiTotals {
  struct AbiHeader header;
  struct AbiThread thread;
  __u64 span_began;
  __u64 flags;
  struct AbiUsage usage;
  __u64 blocked;
  __u64 hardirq;                // what handlers took while it was on a CPU
  struct AbiWait open;          // the wait in progress, if it was chosen
  struct AbiWait resumed;       // the last wait that was open at a sweep and has ended
  struct AbiResident resident;  // only from a sweep
  struct AbiCounter counters[kAbiMaxCounters];
};

struct AbiCgroup {
  struct AbiHeader header;
  __u64 id;
  char path[kAbiCgroupPathSize];
};

// Followed by the arguments, which may hold secrets.
struct AbiExec {
  struct AbiHeader header;
  __u64 invocation;
  __u64 arguments_size;
  char path[256];  // as given to exec
  char file[64];   // the base name of what was loaded
};

struct AbiNotice {
  struct AbiHeader header;
  char name[64];
};

#ifdef __cplusplus
static_assert(sizeof(AbiStack) == 488 + 8 * kAbiRegisters && sizeof(AbiTotals) == 440);
#else
_Static_assert(sizeof(struct AbiStack) == 488 + 8 * kAbiRegisters && sizeof(struct AbiTotals) == 440,
               "the daemon's sizes");
#endif
