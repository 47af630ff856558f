// What the collector's uprobe programs share with the daemon: those of `func --slower-than` and `record --heap`.
#pragma once

#ifndef __bpf__
#include <linux/types.h>
#endif

// The programs that the probes of `func` pass a hit on to.
enum AbiCallEdge { kAbiCallBegins, kAbiCallJumps, kAbiCallEnds, kAbiCallEdges };

// A call within another counts as part of that.
struct AbiCallCounts {
  __u64 begun;
  __u64 ended;
  __u64 slow;
  __u64 slow_ns;
  __u64 longest_ns;
};

// By where a function of the allocator has its arguments.
enum AbiAllocatorEntry {
  kAbiNoEntry,
  kAbiMalloc,         // (size)
  kAbiCalloc,         // (count, size)
  kAbiRealloc,        // (block, size)
  kAbiMemalign,       // (alignment, size)
  kAbiPosixMemalign,  // (&block, alignment, size)
  kAbiFree,           // (block)
};

enum AbiAllocatorExit {
  kAbiNoExit,
  kAbiReturn,
  kAbiJumpOut,  // of calloc, to a function that cannot be seen from its code
};

// The cookie of a probe on the allocator.
struct AbiAllocatorProbe {
  __u16 entry;
  __u16 exit;
  __u32 cost_ns;
};

enum { kAbiMostAllocations = 1 << 21, kAbiMostAllocatorCalls = 1 << 14, kAbiAllocationSites = 1 << 16 };

// A live block, by its address.
struct AbiAllocation {
  __u64 size;    // 0 once it is freed
  __u64 time;    // also that of its stack
  __u32 site;    // the same for blocks of like size, from one call instruction at one depth of one stack
  __u32 rarity;  // its stack was taken with a chance of one in this; 0 if it was not
};

struct AbiHeap {
  __u64 since;     // blocks from before then were another program's
  __u64 counting;  // every probe is in place. Once this is cleared, the table of blocks stays as it is
  __u64 execs;
  __u64 full;          // counting ended as a block could not be added
  __u64 missed_frees;  // blocks that were allocated again while they seemed live
  __u64 calls;
  __u64 returns;
  __u64 spent_ns;
};
