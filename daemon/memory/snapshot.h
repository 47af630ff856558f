// What processes held at the end of a slice, and who was killed during it, before they are named.
#pragma once

#include <vector>

#include "daemon/account/profile_writer.h"

namespace profd::memory {

struct Holding {
  account::TraceRef trace;
  int64_t bytes = 0;
  int64_t claims = 0;
  double variance = 0;  // of `bytes`
};

struct ProcessMemory {
  AbiThread thread{};
  int64_t bytes = 0;              // by the kernel's count
  std::vector<Holding> holdings;  // add up to no more than that
};

struct Kill {
  WallTime time;
  ProcessMemory victim;
  uint64_t cgroup = 0;  // whose limit it was; 0 for the machine's
  int64_t limit = 0;
  AbiThread trigger{};
  account::TraceRef trigger_trace;  // may be null
};

struct Snapshot {
  std::vector<ProcessMemory> processes;
  std::vector<Kill> kills;

  void Append(Snapshot later);
};

// Takes what the estimates have beyond `total` from them, and most from the least certain.
void FitHoldings(std::vector<Holding>& holdings, int64_t total);

// `writer` is the one of `profile`.
void WriteSnapshot(const Snapshot& snapshot, account::ProfileWriter& writer, Profile& profile);

}  // namespace profd::memory
