#pragma once

#include <array>
#include <boost/unordered/unordered_flat_map.hpp>
#include <random>
#include <vector>

#include "daemon/memory/snapshot.h"
#include "profd/abi/memory.h"
#include "profd/base/random_seed.h"

namespace profd::memory {

// Keeps each process's resident total, and the stacks of those of its claims that still hold.
class Owners {
 public:
  // Each window repeats every stack, so their number sets what memory costs the daemon and its history.
  explicit Owners(bool for_recording = false) : most_stacks_(for_recording ? 10'000 : 400) {}

  void AddTotals(const AbiTotals& totals);
  void AddClaim(const AbiStack& record, account::TraceRef trace);
  void AddCensus(const AbiCensus& part);
  void AddKill(const AbiOomKill& kill);
  void AddTrigger(const AbiStack& record, account::TraceRef trace) { triggers_[record.thread.tid] = std::move(trace); }

  // After each sweep of the threads.
  Snapshot EndSlice();

 private:
  struct Claim {
    account::TraceRef trace;
    uint32_t number : 31 = 0;
    bool shared : 1 = false;
    uint32_t pages = 0;
  };
  struct Process {
    AbiThread thread{};
    AbiResident resident{};
    std::vector<Claim> claims;
    bool swept = false;    // in this slice
    bool claimed = false;  // likewise
    bool killed = false;
  };

  static ProcessMemory MemoryOf(const Process& process);
  void ThinLightStacks();

  size_t most_stacks_;
  std::minstd_rand random_{RandomSeed()};
  boost::unordered_flat_map<int32_t, Process> processes_;
  std::array<std::vector<uint32_t>, kAbiCensusSources> censuses_;
  std::vector<Kill> kills_;
  boost::unordered_flat_map<int32_t, account::TraceRef> triggers_;  // by tid
};

}  // namespace profd::memory
