#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <span>
#include <vector>

#include "daemon/account/segment.h"
#include "profd/abi/probed.h"

namespace profd::account {

// Keeps the stacks of allocations, and at the end gives each live byte to one. The kernel's table says what is live.
class HeapLedger {
 public:
  void AddStack(const AbiStack& record, TraceRef trace);
  // The blocks come with their addresses. Those that have no stack go to those of their site that stand for others.
  std::vector<LoosePiece> Divide(std::span<const std::pair<uint64_t, AbiAllocation>> live) const;

 private:
  struct Stack {
    uint64_t time = 0;
    uint64_t span = 0;
    TraceRef trace;
  };
  const Stack* StackOf(uint64_t address, const AbiAllocation& block) const;

  boost::unordered_flat_map<uint64_t, Stack> stacks_;  // by address: the latest
  boost::unordered_flat_map<uint64_t, AbiThread> threads_;
  AbiThread process_{};
};

}  // namespace profd::account
