// What the BPF programs say of memory, beside the stacks of claims and each thread's totals.
// A claim is a page that was chosen when it was allocated. It has a number and a stack, and stands for other pages too.
#pragma once

#include "profd/abi/records.h"

enum {
  kAbiPageStructShift = 6,  // the size of the kernel's struct page
  kAbiClaimNumberMask = 0x7fffffff,
  kAbiClaimsPerBucket = 8,
  kAbiClaimsPerPart = 504,
  kAbiCensusSources = 2,  // the daemon and the OOM killer, whose parts can interleave
};

// Of one CPU.
struct AbiPageTraffic {
  __s64 until_candidate;  // in pages
  __u64 taken;            // allocations that may become resident, while their hook is attached
  __u64 freed;
};

enum AbiCensusFlags { kAbiCensusBegins = 1 << 0, kAbiCensusEnds = 1 << 1 };

// A part of the list of the claims whose pages are still resident. A list that loses a part never ends.
struct AbiCensus {
  struct AbiHeader header;
  __u32 source;
  __u32 flags;
  __u32 last_claim;  // before the list began, which says nothing of later ones
  __u32 count;
  __u32 claims[kAbiClaimsPerPart];  // twice its number, and one more if the page is shared
};

// It follows a census, which still has the victim's pages.
struct AbiOomKill {
  struct AbiHeader header;
  struct AbiThread victim;
  struct AbiThread trigger;
  struct AbiResident resident;
  __u64 cgroup;       // that is at its limit; 0 if none is, and the machine ran out
  __u64 limit_pages;  // of that cgroup
};
