// What the kernel reported during a slice, before it is named and weighted.
#pragma once

#include <cstring>
#include <memory>
#include <optional>
#include <vector>

#include "daemon/account/traces.h"
#include "profd/profile/profile.h"

namespace profd::account {

// A thread is always in one of these.
struct State {
  SampleType type;
  Duration ThreadTotals::* time;
};
inline constexpr auto kStates = std::to_array<State>({{SampleType::kCpu, &ThreadTotals::cpu},
                                                      {SampleType::kRunnable, &ThreadTotals::runnable},
                                                      {SampleType::kBlocked, &ThreadTotals::blocked}});

// What has been seen of one wait. Its stack and its waker can arrive after some of its time has been booked.
struct Sighting {
  uint64_t began = 0;
  uint64_t woken = 0;        // as its waker saw
  uint64_t booked_from = 0;  // 0 until some of it is booked
  TraceRef trace;
  AbiThread waker{};
  std::unique_ptr<AbiThread> rival;  // who had the CPU last, if it waited long for one
  TraceRef waker_trace;              // null if the waker was not seen
};

// A stretch of blocking, or of waiting for a CPU, from its true start.
struct WholeWait {
  uint64_t began = 0;  // 0 for none
  uint64_t ended = 0;
  bool ongoing = false;  // at the end of its segment
  bool began_earlier = false;
};

// Some of a thread's time, or some events, with one stack.
struct Piece {
  TraceRef sampled;                // for a sample
  std::shared_ptr<Sighting> wait;  // for a wait
  int64_t value = 0;
  uint64_t time = 0;          // of a sample, or of the start of this part of a wait
  uint64_t until = 0;         // of that part
  WholeWait whole;            // in the one piece of a segment that speaks for it
  uint64_t quota_cgroup = 0;  // set if its CPU quota held the thread
  int32_t cpu = kNoCpu;
  SampleType type = SampleType::kCpu;
  bool exact = false;  // else the value stands for others too, which were not seen
  bool preempted = false;
  bool ends_blocking = false;
  bool counts_as_stack = false;  // no earlier piece has counted this taking of a stack

  // Null for a wait whose stack could not be taken.
  Trace* trace() const { return (wait ? wait->trace : sampled).get(); }
};

// A thread between two reports of its totals.
struct Segment {
  AbiThread thread{};
  uint64_t from = 0;
  uint64_t until = 0;
  ThreadTotals totals;  // without kernel_cpu
  Duration hardirq{};
  int64_t user_ticks = 0;
  int64_t system_ticks = 0;
  bool starts_process = false;     // at `from`
  std::optional<int> exit_status;  // of the process, if it ended at `until`
  TraceRef origin;                 // shows the function that the thread was started with
  std::vector<Piece> pieces;

  bool IsOf(const AbiThread& other) const { return std::memcmp(&thread, &other, sizeof(thread)) == 0; }
  void Append(Segment later);
};

// A sample of something that has no totals: an idle CPU, or a kernel thread at work for a recorded command.
struct LoosePiece {
  AbiThread thread{};
  Piece piece;
};

// One hard-interrupt handler on one CPU.
struct HandlerPiece {
  Piece measured;
  std::vector<TraceRef> nmi_traces;
};

struct RawSlice {
  std::vector<Segment> segments;
  std::vector<LoosePiece> loose;
  std::vector<HandlerPiece> handlers;
  Duration wall_offset{};  // from the kernel's clock
  size_t bytes = 0;        // roughly, without what every sweep brings

  // The result is as if no sweep had come between the two.
  void Append(RawSlice later);
};

}  // namespace profd::account
