#include "daemon/account/apportion.h"

#include <algorithm>
#include <cmath>

#include "daemon/account/snapshots.h"
#include "profd/base/shares.h"

namespace profd::account {
namespace {

// A remainder this many times smaller than a thread's exactly known waits is the slack between two clocks.
constexpr int64_t kNegligibleRatio = 100;

struct Ticks {
  int64_t system = 0;
  int64_t all = 0;
};

struct Sums {
  int64_t exact = 0;
  int64_t estimated = 0;
  int64_t estimates = 0;

  // For a thread with `remainder` of such time: how much time its peers are expected to have had without being seen.
  // That is about one stack's weight if it was seen by luck, and nothing if it was bound to be.
  int64_t UnseenPeerTime(int64_t remainder) const {
    if (estimated == 0) return 0;
    const double weight = static_cast<double>(estimated) / static_cast<double>(estimates);
    const double expected_stacks = static_cast<double>(remainder) / weight;
    return std::llround(weight * (remainder == 0 ? 1 : expected_stacks / std::expm1(expected_stacks)));
  }
};

class Apportioner {
 public:
  Apportioner(const Accounting& accounting, bool crowded, ProfileWriter& writer)
      : accounting_(accounting), crowded_(crowded), writer_(writer) {}

  void CountTicks(const Segment& segment) {
    if (segment.thread.kind != kAbiUserThread || segment.user_ticks + segment.system_ticks == 0) return;
    Ticks& ticks = ticks_by_process_[ProcessOf(segment)];
    ticks.system += segment.system_ticks;
    ticks.all += segment.user_ticks + segment.system_ticks;
  }

  void Add(const Segment& segment) {
    const TaskId task = writer_.TaskOf(segment.thread, segment.origin);
    Duration uncounted{};
    dividers_.clear();
    for (const Piece& piece : segment.pieces) {
      const bool is_event = piece.type == SampleType::kCpu && !accounting_.samples_time;
      if (is_event || IsUncountedSoftirq(segment, piece)) {
        writer_.Add(task, piece, {.value = piece.value});
        uncounted += Duration(is_event ? 0 : piece.value);
      } else if (piece.trace() != nullptr || piece.exact) {
        dividers_.push_back(&piece);
      }
    }

    // Handlers have their own time, so it leaves the total in which the kernel has put it.
    ThreadTotals totals = segment.totals;
    Duration& with_handlers = accounting_.interrupts_apart ? totals.runnable : totals.cpu;
    with_handlers -= std::min(segment.hardirq, with_handlers);
    totals.runnable -= std::min(uncounted, totals.runnable);
    for (const State& state : kStates) {
      if (IsWait(state.type) || accounting_.samples_time) Divide(segment, task, state.type, totals.*state.time);
    }
    totals.kernel_cpu = KernelTimeOf(segment, totals.cpu) + uncounted;
    totals.cpu += uncounted;
    writer_.AddThread(task, totals);
    writer_.events().AddLife(task, segment);
  }

 private:
  static std::string_view ProcessOf(const Segment& segment) {
    return TextIn(std::span(segment.thread.names).subspan(kAbiCommSize));
  }

  // Only samples measure the softirqs that the kernel leaves out of a thread's CPU time. It never does for ksoftirqd.
  bool IsUncountedSoftirq(const Segment& segment, const Piece& piece) {
    return accounting_.interrupts_apart && writer_.ContextOf(piece) == Context::kSoftirq &&
           !(segment.thread.kind == kAbiKernelThread && TextIn(segment.thread.names).starts_with("ksoftirqd/"));
  }

  // A thread that no tick has hit gets the ratio of its program's other threads.
  Duration KernelTimeOf(const Segment& segment, Duration cpu) const {
    if (segment.thread.kind == kAbiKernelThread) return cpu;
    Ticks ticks{segment.system_ticks, segment.user_ticks + segment.system_ticks};
    if (ticks.all == 0 && cpu != Duration::zero()) {
      const auto peers = ticks_by_process_.find(ProcessOf(segment));
      if (peers != ticks_by_process_.end()) ticks = peers->second;
    }
    return Duration(Shares(cpu.count(), ticks.all).Next(ticks.system));
  }

  void Divide(const Segment& segment, TaskId task, SampleType type, Duration total) {
    Sums sums;
    for (const Piece* piece : dividers_) {
      if (piece->type != type) continue;
      (piece->exact ? sums.exact : sums.estimated) += piece->value;
      sums.estimates += piece->exact ? 0 : 1;
    }
    int64_t remainder = std::max<int64_t>(total.count() - sums.exact, 0);
    if (sums.estimated == 0 && remainder < sums.exact / kNegligibleRatio) remainder = 0;

    Shares exact(total.count() - remainder, sums.exact);
    Shares estimated(remainder, sums.estimated);
    Shares unseen(sums.UnseenPeerTime(remainder), sums.estimated);
    for (const Piece* piece : dividers_) {
      if (piece->type != type) continue;
      const Amount amount{.value = (piece->exact ? exact : estimated).Next(piece->value),
                          .unseen = piece->exact ? 0 : unseen.Next(piece->value)};
      if (amount.value > 0 || piece->counts_as_stack) writer_.Add(task, *piece, amount, &segment);
    }
    if (sums.estimated == 0 && remainder > 0) {
      writer_.Add(crowded_ ? writer_.PoolOf(task) : task, {.type = type}, {.value = remainder});
    }
  }

  const Accounting& accounting_;
  bool crowded_;
  ProfileWriter& writer_;
  std::vector<const Piece*> dividers_;  // of the segment in hand
  boost::unordered_flat_map<std::string_view, Ticks, std::hash<std::string_view>> ticks_by_process_;
};

void AddHandlerTime(const HandlerPiece& handler, ProfileWriter& writer) {
  const TaskId task = writer.InterruptTask(Context::kHardirq);
  if (handler.nmi_traces.empty()) writer.Add(task, handler.measured, {.value = handler.measured.value});
  Shares shares(handler.measured.value, std::ssize(handler.nmi_traces));
  for (const TraceRef& trace : handler.nmi_traces) {
    Piece piece{.sampled = trace, .cpu = handler.measured.cpu};
    if (writer.ContextOf(piece) != Context::kHardirq) piece.sampled = handler.measured.sampled;
    writer.Add(task, piece, {.value = shares.Next(1)});
  }
}

}  // namespace

void Apportion(const RawSlice& slice, const Accounting& accounting, ProfileWriter& writer) {
  Apportioner apportioner(accounting, slice.segments.size() > accounting.most_threads, writer);
  for (const Segment& segment : slice.segments) apportioner.CountTicks(segment);
  for (const Segment& segment : slice.segments) apportioner.Add(segment);
  for (const auto& [thread, piece] : slice.loose) {
    writer.Add(writer.TaskOf(thread, piece.sampled), piece, {.value = piece.value});
  }
  for (const HandlerPiece& handler : slice.handlers) AddHandlerTime(handler, writer);
}

}  // namespace profd::account
