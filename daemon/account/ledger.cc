#include "daemon/account/ledger.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "daemon/account/edge.h"
#include "daemon/account/snapshots.h"
#include "profd/abi/control.h"
#include "profd/query/stack_path.h"

namespace profd::account {
namespace {

// Every wake-up is followed by a short wait for a CPU, and its rival would only multiply the samples.
constexpr uint64_t kLeastRivalledWait = 500'000;

// Moves `booked` up to `reported`, and gives the step. A total that is read while it changes can seem to go back.
template <typename T>
int64_t Advance(T& booked, uint64_t reported) {
  const int64_t step = std::max<int64_t>(static_cast<int64_t>(reported - booked), 0);
  booked += step;
  return step;
}

bool ShowsStartFunction(const TraceRef& trace) { return trace && trace->named.start_function != StringId::kEmpty; }

AbiThread PoolOf(AbiThread thread) {
  const std::span name = std::span(thread.names).first(kAbiCommSize);
  const std::string pool = PoolName(TextIn(name));
  // A thread that has its process's name has no number of its own.
  if (TextIn(name) != TextIn(std::span(thread.names).subspan(kAbiCommSize)))
    std::fill(std::ranges::copy(pool, name.begin()).out, name.end(), '\0');
  thread.span = thread.tid = 0;
  return thread;
}

double ChanceOf(uint64_t length, uint64_t threshold) {
  return length >= threshold ? 1 : static_cast<double>(length) / static_cast<double>(threshold);
}

// Books the parts of waits that lie within one report, on each side of the window's edge.
struct WaitBooking {
  Segment& before;
  Segment& after;
  uint64_t span_began;

  // A chance is that of this part being seen at all, and 0 leaves the part out.
  void Book(const AbiWait& wait, const std::shared_ptr<Sighting>& sighting, double blocked_chance,
            double runnable_chance, int32_t cpu) const {
    const WholeWait blocking{.began = wait.began, .ended = wait.woken, .began_earlier = wait.began == span_began};
    BookPart({.wait = sighting, .whole = blocking, .type = SampleType::kBlocked}, wait.began, wait.woken,
             blocked_chance);
    if (wait.woken == 0) return;
    const bool preempted = wait.woken == wait.began && wait.began != span_began;
    Piece runnable{.wait = sighting, .cpu = cpu, .type = SampleType::kRunnable, .preempted = preempted};
    // Only the share of the throttled part is known, so it is put first.
    const uint64_t start = std::max<uint64_t>(wait.woken, before.from);
    const uint64_t end = std::max(start, wait.ended == 0 ? after.until : std::min<uint64_t>(wait.ended, after.until));
    const uint64_t released = start + (end - start) * wait.throttled_share / kAbiWholeShare;
    Piece throttled = runnable;
    throttled.quota_cgroup = wait.quota_cgroup;
    (2 * wait.throttled_share > kAbiWholeShare ? throttled : runnable).whole = {wait.woken, wait.ended};
    BookPart(throttled, start, released, runnable_chance);
    BookPart(runnable, released, end, runnable_chance);
  }

  void BookPart(const Piece& part, uint64_t began, uint64_t ended, double chance) const {
    for (Segment* segment : {&before, &after}) {
      const uint64_t start = std::max(began, segment->from);
      const uint64_t end = ended == 0 ? segment->until : std::min(ended, segment->until);
      if (start >= end || chance == 0) continue;
      Piece& piece = segment->pieces.emplace_back(part);
      piece.value = std::llround(static_cast<double>(end - start) / chance);
      piece.time = start;
      piece.until = end;
      piece.whole.ongoing = part.whole.ended == 0 || part.whole.ended > segment->until;
      if (piece.whole.ongoing) piece.whole.ended = segment->until;
      piece.exact = chance >= 1;
      piece.ends_blocking = piece.type == SampleType::kBlocked && end == ended;
      piece.counts_as_stack = piece.wait->booked_from == 0;
      if (piece.counts_as_stack) piece.wait->booked_from = start;
    }
  }
};

}  // namespace

Ledger::Span& Ledger::SpanOf(const AbiThread& thread, const TraceRef& trace, const AbiStack& record) {
  std::unique_ptr<Span>& span = spans_[thread.span];
  if (!span) span = std::make_unique<Span>();
  span->thread = thread;
  if (!ShowsStartFunction(span->origin) && record.user_state == kAbiUserWhole) span->origin = trace;
  return *span;
}

std::shared_ptr<Sighting> Ledger::SightingOf(Span& span, uint64_t began) {
  for (const auto& sighting : span.sightings) {
    if (sighting->began == began) return sighting;
  }
  return span.sightings.emplace_back(std::make_shared<Sighting>(Sighting{.began = began}));
}

void Ledger::AddSample(const AbiStack& record, TraceRef trace) {
  Piece piece{.sampled = std::move(trace),
              .value = static_cast<int64_t>(record.weight),
              .time = record.header.time,
              .cpu = static_cast<int32_t>(record.header.cpu),
              .counts_as_stack = true};
  RawSlice& slice = SliceAt(record.header.time);
  slice.bytes += sizeof(LoosePiece);
  if (record.thread.span == 0) {
    slice.loose.push_back({record.thread, std::move(piece)});
  } else {
    SpanOf(record.thread, piece.sampled, record).samples.push_back(std::move(piece));
  }
}

void Ledger::AddWait(const AbiStack& record, TraceRef trace) {
  Span& span = SpanOf(record.thread, trace, record);
  std::shared_ptr<Sighting> sighting = SightingOf(span, record.wait.began);
  if (!sighting->trace || HasUserCopy(record)) sighting->trace = std::move(trace);
  if (record.subject != 0 && record.wait.ended > record.wait.woken + kLeastRivalledWait) {
    if (std::cmp_equal(static_cast<int64_t>(record.subject), +kAbiRivalOutsideScope)) {
      sighting->rival = std::make_unique<AbiThread>(AbiThread{.kind = kAbiOutsideScope});
    } else if (const auto rival = spans_.find(record.subject);
               rival != spans_.end() && rival->second->thread.span != 0) {
      sighting->rival = std::make_unique<AbiThread>(rival->second->thread);
    }
  }
  if ((record.flags & kAbiSpansSweep) != 0) return;
  std::erase(span.sightings, sighting);
  span.ended_waits.push_back({record.wait, std::move(sighting), static_cast<int32_t>(record.header.cpu),
                              (record.flags & kAbiBlockedChosen) != 0});
  SliceAt(record.header.time).bytes += sizeof(EndedWait) + sizeof(Sighting) + 2 * sizeof(Piece);
}

void Ledger::AddWaker(const AbiStack& record, TraceRef trace) {
  std::unique_ptr<Span>& span = spans_[record.subject];
  if (!span) span = std::make_unique<Span>();
  const std::shared_ptr<Sighting> sighting = SightingOf(*span, record.wait.began);
  sighting->woken = record.wait.woken;
  const bool interrupt = (record.flags & kAbiBystander) != 0;
  if (interrupt && sighting->waker_trace) return;  // a sweep has found the holder
  sighting->waker = record.thread;
  if (interrupt) sighting->waker.kind = kAbiIdleThread;
  sighting->waker_trace = std::move(trace);
}

void Ledger::AddHolder(const AbiStack& wait, const AbiHolder& holder, TraceRef trace) {
  const std::shared_ptr<Sighting> sighting = SightingOf(SpanOf(wait.thread, nullptr, wait), wait.wait.began);
  if (sighting->waker_trace && sighting->waker.kind != kAbiIdleThread) return;
  if (!sighting->waker_trace) sighting->woken = wait.wait.woken != 0 ? wait.wait.woken : UINT64_MAX;
  sighting->waker = wait.thread;
  sighting->waker.span = 0;
  sighting->waker.tid = holder.tid;
  std::ranges::copy(holder.name, sighting->waker.names);
  sighting->waker_trace = std::move(trace);
}

void Ledger::AddTotals(AbiTotals totals) {
  std::unique_ptr<Span>& entry = spans_[totals.thread.span];
  if (!entry) entry = std::make_unique<Span>();
  Span& span = *entry;
  span.missed_sweeps = 0;
  // A sweep's report can be overtaken by a later one that came through the ring.
  if (span.ended || totals.header.time < span.booked_until) return;
  span.thread = totals.thread;
  span.ended = (totals.flags & kAbiSpanEnded) != 0;
  // Most threads sleep through an edge. Their reports are set back to it, and the next slice holds nothing for them
  // yet.
  if (!span.ended && span.booked_until <= edge_ && totals.header.time > edge_ && totals.open.began != 0 &&
      totals.open.began < edge_ && totals.open.woken == 0) {
    totals.blocked -= std::exchange(totals.header.time, edge_) - edge_;
  }
  const bool forgotten = span.booked_until == 0 && totals.thread.span <= last_forgotten_span_;
  if (forgotten) Release(span);
  const bool born = span.booked_until == 0 && (totals.flags & kAbiSpanBorn) != 0;
  const bool starts_process = born && totals.thread.pid == totals.thread.tid;
  span.booked_until = std::max<uint64_t>(span.booked_until, totals.span_began);

  // A thread's first and last stacks can be from outside its start function.
  if (!ShowsStartFunction(span.origin) && !span.samples.empty()) {
    const TraceRef& middle = span.samples[span.samples.size() / 2].sampled;
    if (middle->key.user_state == kAbiUserWhole) span.origin = middle;
  }
  const uint64_t now = totals.header.time;
  const uint64_t edge = std::clamp(edge_, std::min(span.booked_until, now), now);
  Segment before{.thread = totals.thread, .from = span.booked_until, .until = edge, .origin = span.origin};
  Segment after{.thread = totals.thread, .from = edge, .until = now, .origin = span.origin};
  const bool all_after = span.booked_until >= edge_;
  (all_after ? after : before).starts_process = starts_process;
  if ((totals.flags & kAbiProcessEnded) != 0)
    (now > edge_ ? after : before).exit_status = totals.flags >> kAbiStatusShift;
  before.pieces = std::exchange(span.samples, {});
  const auto late = std::ranges::find_if(before.pieces, [&](const Piece& sample) { return sample.time >= edge_; });
  std::move(late, before.pieces.end(), std::back_inserter(now > edge_ ? after.pieces : span.samples));
  before.pieces.erase(late, before.pieces.end());
  TakeTimes(span, totals, all_after ? after : before);
  TakeCounters(span, totals, all_after ? after : before);
  TakeWaits(span, totals, before, after);
  if (!all_after && now > edge_) SplitTotals(before, after);
  span.booked_until = now;
  const bool pooled = born && span.ended && totals.thread.pid != totals.thread.tid && before.pieces.empty() &&
                      after.pieces.empty() && ++brief_ > most_brief_;
  if (pooled) before.thread = after.thread = PoolOf(totals.thread);
  // How much of a forgotten span was booked is unknown, so this report is only a base for the next.
  if (!forgotten) {
    File(pooled ? pools_ : span, slice_, std::move(before));
    File(pooled ? pools_ : span, after_edge_, std::move(after));
  }
  if (span.ended && !sweeping_) spans_.erase(totals.thread.span);
}

void Ledger::PassOver(const AbiTotals& totals) {
  const auto found = spans_.find(totals.thread.span);
  if (found == spans_.end()) return;
  found->second->missed_sweeps = 0;
  if ((totals.flags & kAbiSpanEnded) != 0) spans_.erase(found);
}

// A thread that reports twice under one name, as when it exits or takes turns with a few names, has one segment for its
// stacks to divide.
void Ledger::File(Span& span, RawSlice& slice, Segment segment) const {
  if (segment.pieces.empty() && segment.totals == ThreadTotals{} && !segment.exit_status) return;
  std::vector<Segment>& segments = slice.segments;
  const auto* place = std::ranges::find_if(
      span.segments, [&](uint32_t guess) { return guess < segments.size() && segments[guess].IsOf(segment.thread); });
  if (place != span.segments.end()) return segments[*place].Append(std::move(segment));
  std::shift_right(span.segments.begin(), span.segments.end(), 1);
  span.segments.front() = segments.size();
  segments.push_back(std::move(segment));
  if (!sweeping_ || span.ended) slice.bytes += sizeof(Segment);
}

void Ledger::MoveEdge(MonoTime edge) {
  edge_ = edge.time_since_epoch().count();
  brief_ = 0;
  RawSlice later = std::exchange(after_edge_, {});
  if (slice_.segments.empty()) slice_.segments.swap(later.segments);  // so that the spans' guesses hold
  slice_.Append(std::move(later));
}

void Ledger::TakeTimes(Span& span, const AbiTotals& totals, Segment& segment) {
  AbiUsage& usage = span.usage;
  segment.totals.cpu = Duration(Advance(usage.running, totals.usage.running));
  segment.totals.blocked = Duration(Advance(span.blocked, totals.blocked));
  const uint64_t lifetime = totals.header.time - totals.span_began;
  segment.totals.runnable = Duration(Advance(span.runnable, lifetime - usage.running - span.blocked));
  segment.totals.voluntary_switches = Advance(usage.voluntary_switches, totals.usage.voluntary_switches);
  segment.totals.involuntary_switches = Advance(usage.involuntary_switches, totals.usage.involuntary_switches);
  segment.totals.migrations = Advance(usage.migrations, totals.usage.migrations);
  segment.user_ticks = Advance(usage.user_ticks, totals.usage.user_ticks);
  segment.system_ticks = Advance(usage.system_ticks, totals.usage.system_ticks);
  segment.hardirq = Duration(Advance(span.hardirq, totals.hardirq));
}

void Ledger::TakeCounters(Span& span, const AbiTotals& totals, Segment& segment) const {
  span.counters.resize(counter_names_.size());
  for (size_t i = 0; i < counter_names_.size(); ++i) {
    AbiCounter& booked = span.counters[i];
    const AbiCounter& reported = totals.counters[i];
    if (reported.running == booked.running) continue;  // it had no turn on the PMU: the next reading covers this one
    const auto count = static_cast<double>(Advance(booked.count, reported.count));
    const auto enabled = static_cast<double>(Advance(booked.enabled, reported.enabled));
    const auto running = static_cast<double>(std::max<int64_t>(Advance(booked.running, reported.running), 1));
    segment.totals.counters[counter_names_[i]] = std::llround(count * std::max(enabled / running, 1.0));
  }
}

void Ledger::TakeWaits(Span& span, const AbiTotals& totals, Segment& before, Segment& after) {
  const uint64_t now = totals.header.time;
  const WaitBooking booking{before, after, totals.span_began};
  if (totals.resumed.ended > span.booked_until) {
    booking.Book(totals.resumed, SightingOf(span, totals.resumed.began), 1, 1, totals.resumed.cpu);
  }
  std::erase_if(span.ended_waits, [&](const EndedWait& wait) {
    const AbiWait& times = wait.times;
    if (times.ended > now) return false;
    const double by_blocking = ChanceOf(times.woken - times.began, times.threshold);
    const double by_delay = ChanceOf(std::max(times.ended, times.woken) - times.woken, times.threshold);
    booking.Book(times, wait.sighting, wait.blocked_chosen ? by_blocking : 0, 1 - ((1 - by_blocking) * (1 - by_delay)),
                 wait.cpu);
    return true;
  });
  span.ended_waits.shrink_to_fit();
  if (totals.open.began != 0) {
    const std::shared_ptr<Sighting> sighting = SightingOf(span, totals.open.began);
    const double chance = sighting->booked_from != 0 ? 1 : ChanceOf(now - totals.open.began, totals.open.threshold);
    booking.Book(totals.open, sighting, chance, chance, totals.open.cpu);
  }
  // The latest may be a wait that has its waker and is still waiting for a CPU.
  std::erase_if(span.sightings,
                [&, latest = span.sightings.empty() ? nullptr : span.sightings.back()](const auto& seen) {
                  return seen->began != totals.open.began && seen->began < now && (seen != latest || seen->trace);
                });
}

// Without totals to divide, samples keep their own weights.
void Ledger::Release(Span& span) {
  for (Piece& sample : std::exchange(span.samples, {})) {
    RawSlice& slice = SliceAt(sample.time);
    slice.loose.push_back({span.thread, std::move(sample)});
  }
}

void Ledger::ReleaseSamples() {
  for (const auto& [number, span] : spans_) Release(*span);
}

RawSlice Ledger::EndSweep() {
  sweeping_ = false;
  // A thread's last totals can be lost. One miss may be a thread just born.
  erase_if(spans_, [&](const auto& entry) {
    Span& span = *entry.second;
    if (!span.ended && ++span.missed_sweeps <= 2) return false;
    if (!span.ended && span.booked_until != 0) last_forgotten_span_ = std::max(last_forgotten_span_, entry.first);
    Release(span);
    return true;
  });
  return std::exchange(slice_, {});
}

}  // namespace profd::account
