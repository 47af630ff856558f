#include "daemon/budget/memory_budget.h"

#include <algorithm>
#include <array>

namespace profd::budget {
namespace {

struct Share {
  Use use;
  size_t sixty_fourths;
  size_t least = 0;
  bool halves = false;  // near the limit
};

// docs/performance.md has this table for users.
constexpr auto kShares = std::to_array<Share>({
    {Use::kRing, 4},
    {Use::kBinaryCaches, 5},
    {Use::kTableReader, 5},
    {Use::kSourceReader, 10, 16 * kMiB},  // the least holds the DWARF of glibc, with its lines
    {Use::kMappings, 4, 8 * kMiB},
    {Use::kWaitingCopies, 4, 8 * kMiB},  // stacks that wait for a binary
    {Use::kJitNames, 2, 4 * kMiB},
    {Use::kScriptNames, 2, 4 * kMiB},
    {Use::kRuntimes, 4},  // what has been read of their processes
    {Use::kPageOwners, 4},
    {.use = Use::kNames, .sixty_fourths = 4, .halves = true},
    {.use = Use::kOpenWindow, .sixty_fourths = 4, .halves = true},  // its records, before they are named
    {.use = Use::kProfile, .sixty_fourths = 4, .halves = true},     // one window, or one answer
    {Use::kRecentWindows, 2},
    {Use::kOpenBlock, 2},
    {Use::kStoreInMemory, 4},  // while there is no disk
    {Use::kRecording, 16},
    {.use = Use::kLongAnswer, .sixty_fourths = 2, .halves = true},  // it has whole blocks to decode beside it
    {Use::kExport, 4},                                              // what scrapes gather; and again for a push
    {Use::kUnsentReplies, 4},
});

}  // namespace

size_t MemoryBudget::For(Use use, bool near_limit) const {
  const Share& share = *std::ranges::find(kShares, use, &Share::use);
  return std::max(limit_ / 64 * share.sixty_fourths, share.least) / (near_limit && share.halves ? 2 : 1);
}

}  // namespace profd::budget
