#pragma once

#include <cstddef>
#include <cstdint>

#include "profd/base/file.h"

namespace profd::budget {

// Everything that limits.memory sizes. The table in memory_budget.cc gives each its share.
enum class Use : uint8_t {
  kRing,
  kBinaryCaches,
  kTableReader,
  kSourceReader,
  kMappings,
  kWaitingCopies,
  kJitNames,
  kScriptNames,
  kRuntimes,
  kPageOwners,
  kNames,
  kOpenWindow,
  kProfile,
  kRecentWindows,
  kOpenBlock,
  kStoreInMemory,
  kRecording,
  kLongAnswer,
  kExport,
  kUnsentReplies,
};

// Hands out the shares of limits.memory. They are ceilings that are seldom reached together and add up to more than
// the limit, so the daemon also measures itself, and some of them halve while it is near the limit.
class MemoryBudget {
 public:
  static constexpr size_t kLeastLimit = 64 * kMiB;

  MemoryBudget() = default;
  explicit MemoryBudget(size_t limit) : limit_(limit) {}

  size_t For(Use use, bool near_limit = false) const;
  bool IsNearLimit(size_t used) const { return used > limit_ / 4 * 3; }
  bool operator==(const MemoryBudget&) const = default;

 private:
  size_t limit_ = kLeastLimit;
};

}  // namespace profd::budget
