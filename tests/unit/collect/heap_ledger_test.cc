#include "daemon/account/heap_ledger.h"

#include <gtest/gtest.h>

#include <map>

namespace profd {
namespace {

class LiveBlocks : public testing::Test {
 protected:
  void SendStack(uint64_t address, uint64_t time, const account::TraceRef& trace) {
    ledger_.AddStack({.header = {.time = time}, .subject = address}, trace);
  }

  // Null is `[not sampled]`.
  using Bytes = std::map<account::TraceRef, int64_t>;
  Bytes Divide(const std::vector<std::pair<uint64_t, AbiAllocation>>& live) const {
    Bytes bytes;
    for (const auto& [thread, piece] : ledger_.Divide(live)) bytes[piece.sampled] += piece.value;
    return bytes;
  }

  account::HeapLedger ledger_;
  account::TraceRef first_ = std::make_shared<account::Trace>();
  account::TraceRef second_ = std::make_shared<account::Trace>();
};

TEST_F(LiveBlocks, ABlockWhoseStackWasLostIsNotBlamedOnAnEarlierOneAtItsAddress) {
  SendStack(0x10, 1, first_);
  SendStack(0x20, 2, second_);
  EXPECT_EQ(Divide({{0x10, {.size = 100, .time = 3, .rarity = 1}}, {0x20, {.size = 70, .time = 2, .rarity = 1}}}),
            (Bytes{{nullptr, 100}, {second_, 70}}));
}

TEST_F(LiveBlocks, ARareStackStandsOnlyForBlocksOfItsSiteThatAreLive) {
  SendStack(0x10, 1, first_);
  SendStack(0x20, 2, second_);
  EXPECT_EQ(Divide({{0x10, {.size = 100, .time = 1, .site = 1, .rarity = 1000}},
                    {0x20, {.size = 10, .time = 2, .site = 2, .rarity = 2}},
                    {0x30, {.size = 15, .time = 3, .site = 2}},
                    {0x40, {.size = 7, .time = 4, .site = 3}}}),
            (Bytes{{first_, 100}, {second_, 25}, {nullptr, 7}}));
}

}  // namespace
}  // namespace profd
