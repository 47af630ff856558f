#pragma once

#include <array>
#include <boost/unordered/unordered_flat_map.hpp>
#include <string>
#include <vector>

#include "daemon/account/segment.h"

namespace profd::account {

// Turns each thread's ever-growing totals into segments, and files its samples and waits under them.
class Ledger {
 public:
  // A window has a segment for each of its first `most_brief` threads that came and went with no stack. Later ones
  // share one for each pool, or a storm of threads would keep the daemon busy.
  explicit Ledger(std::vector<std::string> counter_names, size_t most_brief = SIZE_MAX)
      : counter_names_(std::move(counter_names)), most_brief_(most_brief) {}

  void AddSample(const AbiStack& record, TraceRef trace);
  void AddWait(const AbiStack& record, TraceRef trace);
  void AddWaker(const AbiStack& record, TraceRef trace);
  // Comes before its wait. The holder of a runtime's global lock is the waker, unless a thread did the waking.
  void AddHolder(const AbiStack& wait, const AbiHolder& holder, TraceRef trace);
  void AddTotals(AbiTotals totals);
  // In place of that, for a span that is not wanted so far. If it has ended, its stacks are dropped.
  void PassOver(const AbiTotals& totals);

  // What happens from this time on is kept out of the slice, until the edge is moved again.
  void MoveEdge(MonoTime edge);

  // Every living thread reports its totals between these two.
  void BeginSweep() { sweeping_ = true; }
  RawSlice EndSweep();
  // For the last slice: files the samples that are still waiting for their thread's totals.
  void ReleaseSamples();

  // Roughly what has piled up since the last sweep.
  size_t PendingBytes() const { return slice_.bytes + after_edge_.bytes; }

 private:
  struct EndedWait {
    AbiWait times;
    std::shared_ptr<Sighting> sighting;
    int32_t cpu = kNoCpu;
    bool blocked_chosen = false;
  };
  struct Span {
    AbiThread thread{};
    uint64_t booked_until = 0;
    AbiUsage usage{};
    uint64_t blocked = 0;
    uint64_t runnable = 0;
    uint64_t hardirq = 0;
    std::vector<AbiCounter> counters;
    TraceRef origin;
    std::vector<Piece> samples;
    std::vector<EndedWait> ended_waits;
    std::vector<std::shared_ptr<Sighting>> sightings;  // of waits that are yet to be booked to their end
    std::array<uint32_t, 4> segments{};                // guesses at its places in the slice, under its latest names
    int missed_sweeps = 0;
    bool ended = false;
  };

  Span& SpanOf(const AbiThread& thread, const TraceRef& trace, const AbiStack& record);
  static std::shared_ptr<Sighting> SightingOf(Span& span, uint64_t began);
  RawSlice& SliceAt(uint64_t time) { return time < edge_ ? slice_ : after_edge_; }
  void File(Span& span, RawSlice& slice, Segment segment) const;
  void Release(Span& span);
  static void TakeTimes(Span& span, const AbiTotals& totals, Segment& segment);
  void TakeCounters(Span& span, const AbiTotals& totals, Segment& segment) const;
  static void TakeWaits(Span& span, const AbiTotals& totals, Segment& before, Segment& after);

  std::vector<std::string> counter_names_;
  size_t most_brief_;
  size_t brief_ = 0;
  Span pools_;  // only for its guesses
  boost::unordered_flat_map<uint64_t, std::unique_ptr<Span>> spans_;
  RawSlice slice_;
  RawSlice after_edge_;
  uint64_t edge_ = UINT64_MAX;
  uint64_t last_forgotten_span_ = 0;  // spans are numbered in order of birth
  bool sweeping_ = false;
};

}  // namespace profd::account
