#include "daemon/memory/owners.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "lib/profile/resample.h"

namespace profd::memory {
namespace {

// More than can be made during one census. Numbers wrap, so that "later" means "a little later".
constexpr uint32_t kRecentClaims = 1U << 20U;

constexpr double kWeightScale = 1 << 20;  // weights are whole numbers

int64_t BytesOf(uint64_t pages) { return static_cast<int64_t>(pages) * getpagesize(); }

}  // namespace

void Owners::AddTotals(const AbiTotals& totals) {
  if (totals.resident.anonymous == 0 && totals.resident.shared == 0) return;
  Process& process = processes_[totals.thread.pid];
  // A sweep comes to the leader first, unless that has exited.
  if (std::exchange(process.swept, true)) return;
  process.thread = totals.thread;
  process.resident = totals.resident;
}

void Owners::AddClaim(const AbiStack& record, account::TraceRef trace) {
  Process& process = processes_[record.thread.pid];
  process.claimed = true;
  process.claims.push_back({std::move(trace), static_cast<uint32_t>(record.sequence) & kAbiClaimNumberMask, false,
                            static_cast<uint32_t>(record.weight)});
}

void Owners::AddCensus(const AbiCensus& part) {
  std::vector<uint32_t>& census = censuses_[part.source];
  if ((part.flags & kAbiCensusBegins) != 0) census.clear();
  census.insert(census.end(), part.claims, part.claims + part.count);
  if ((part.flags & kAbiCensusEnds) == 0) return;
  std::ranges::sort(census);
  for (auto& [pid, process] : processes_) {
    std::erase_if(process.claims, [&](Claim& claim) {
      const uint32_t number = claim.number;
      const auto found = std::ranges::lower_bound(census, 2 * number);
      if (found == census.end() || *found / 2 != number) {
        return ((number - part.last_claim - 1) & kAbiClaimNumberMask) >= kRecentClaims;
      }
      claim.shared = *found % 2 != 0;
      return false;
    });
    if (process.claims.capacity() > process.claims.size() * 5 / 4) process.claims.shrink_to_fit();
  }
  census = std::vector<uint32_t>();
}

void Owners::AddKill(const AbiOomKill& kill) {
  Process& process = processes_[kill.victim.pid];
  // One that is slow to die can be killed again, through another of its threads.
  if (std::exchange(process.killed, true)) return;
  process.thread = kill.victim;
  process.resident = kill.resident;
  kills_.push_back({.time = WallNow() - (MonoNow() - sampler::KernelTime(kill.header.time)),
                    .victim = MemoryOf(process),
                    .cgroup = kill.cgroup,
                    .limit = BytesOf(kill.cgroup != 0 ? kill.limit_pages : sysconf(_SC_PHYS_PAGES)),
                    .trigger = kill.trigger});
}

// The two kinds have a total each, so that shared memory which was unmapped cannot pass for anonymous memory.
ProcessMemory Owners::MemoryOf(const Process& process) {
  ProcessMemory memory{.thread = process.thread};
  for (const bool shared : {false, true}) {
    std::vector<Holding> holdings;
    boost::unordered_flat_map<const account::Trace*, size_t> places;
    for (const Claim& claim : process.claims) {
      if (claim.shared != shared) continue;
      const auto [place, added] = places.try_emplace(claim.trace.get(), holdings.size());
      Holding& holding = added ? holdings.emplace_back(Holding{claim.trace}) : holdings[place->second];
      const int64_t bytes = BytesOf(claim.pages);
      holding.bytes += bytes;
      holding.claims += 1;
      holding.variance += static_cast<double>(bytes) * static_cast<double>(bytes);
    }
    const int64_t total = BytesOf(shared ? process.resident.shared : process.resident.anonymous);
    FitHoldings(holdings, total);
    memory.bytes += total;
    std::ranges::move(holdings, std::back_inserter(memory.holdings));
  }
  return memory;
}

// The claims that are drawn stay, and stand for the rest from then on. Drawn afresh for each window, they would make a
// process that does nothing seem to change.
void Owners::ThinLightStacks() {
  struct Pool {
    std::vector<Claim>& claims;
    boost::unordered_flat_map<const account::Trace*, int64_t> pages;
    double unit = 0;  // by the root of its size, so that neither large nor small processes take all the room
  };
  std::vector<Pool> pools;
  std::vector<int64_t> weights;
  for (auto& [pid, process] : processes_) {
    Pool& pool = pools.emplace_back(Pool{process.claims});
    for (const Claim& claim : pool.claims) {
      pool.pages[claim.trace.get()] += claim.pages;
      pool.unit += claim.pages;
    }
    pool.unit = std::sqrt(pool.unit) / kWeightScale;
    for (const auto& [trace, pages] : pool.pages)
      weights.push_back(std::llround(static_cast<double>(pages) / pool.unit));
  }
  const auto least_weight = static_cast<double>(GrainToLeave(std::move(weights), most_stacks_));
  for (Pool& pool : pools) {
    const auto grain = static_cast<int64_t>(least_weight * pool.unit);
    if (grain == 0) continue;
    // The light stacks are laid end to end, with a draw at every grain, so that their sum stays within one.
    std::ranges::sort(pool.claims, {}, &Claim::trace);
    int64_t until_draw = std::uniform_int_distribution<int64_t>(1, grain)(random_);
    for (Claim& claim : pool.claims) {
      if (pool.pages[claim.trace.get()] >= grain) continue;
      until_draw -= claim.pages;
      claim.pages = until_draw > 0 ? 0 : grain;
      until_draw += claim.pages;
    }
    std::erase_if(pool.claims, [](const Claim& claim) { return claim.pages == 0; });
  }
}

Snapshot Owners::EndSlice() {
  Snapshot snapshot{.kills = std::exchange(kills_, {})};
  for (Kill& kill : snapshot.kills) kill.trigger_trace = triggers_[kill.trigger.tid];
  triggers_.clear();
  // One that was born during the sweep has claims before it has a total.
  erase_if(processes_, [](const auto& entry) { return !entry.second.swept && !entry.second.claimed; });
  ThinLightStacks();
  for (auto& [pid, process] : processes_) {
    if (process.swept) snapshot.processes.push_back(MemoryOf(process));
    process.killed &= process.swept;
    process.swept = process.claimed = false;
  }
  return snapshot;
}

}  // namespace profd::memory
