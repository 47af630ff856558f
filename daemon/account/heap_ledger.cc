#include "daemon/account/heap_ledger.h"

#include <algorithm>

#include "profd/base/shares.h"

namespace profd::account {
namespace {

int64_t BytesStoodFor(const AbiAllocation& block) { return static_cast<int64_t>(block.size * (block.rarity - 1)); }

}  // namespace

void HeapLedger::AddStack(const AbiStack& record, TraceRef trace) {
  stacks_[record.subject] = {record.header.time, record.thread.span, std::move(trace)};
  threads_[record.thread.span] = process_ = record.thread;
  process_.tid = 0;
  std::copy_n(process_.names + kAbiCommSize, kAbiCommSize, process_.names);
}

const HeapLedger::Stack* HeapLedger::StackOf(uint64_t address, const AbiAllocation& block) const {
  const auto found = stacks_.find(address);
  return found != stacks_.end() && found->second.time == block.time ? &found->second : nullptr;
}

std::vector<LoosePiece> HeapLedger::Divide(std::span<const std::pair<uint64_t, AbiAllocation>> live) const {
  struct Site {
    int64_t without_stack = 0;
    int64_t stood_for = 0;
  };
  boost::unordered_flat_map<uint32_t, Site> sites;
  for (const auto& [address, block] : live) {
    if (StackOf(address, block) != nullptr) {
      sites[block.site].stood_for += BytesStoodFor(block);
    } else {
      sites[block.site].without_stack += static_cast<int64_t>(block.size);
    }
  }

  std::vector<LoosePiece> pieces;
  boost::unordered_flat_map<uint32_t, Shares> shares;
  for (const auto& [address, block] : live) {
    const Stack* stack = StackOf(address, block);
    if (stack == nullptr) continue;
    const Site& site = sites[block.site];
    Shares& rest = shares.try_emplace(block.site, site.without_stack, site.stood_for).first->second;
    pieces.push_back({threads_.at(stack->span),
                      {.sampled = stack->trace,
                       .value = static_cast<int64_t>(block.size) + rest.Next(BytesStoodFor(block)),
                       .type = SampleType::kMemory,
                       .exact = block.rarity == 1,
                       .counts_as_stack = true}});
  }
  Piece unknown{.type = SampleType::kMemory, .exact = true};
  for (const auto& [number, site] : sites) unknown.value += site.stood_for == 0 ? site.without_stack : 0;
  if (unknown.value > 0) pieces.push_back({process_, unknown});
  return pieces;
}

}  // namespace profd::account
