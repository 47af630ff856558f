#include "daemon/account/event_writer.h"

namespace profd::account {
namespace {

constexpr Duration kBriefLife = std::chrono::seconds(1);

}  // namespace

void EventWriter::AddPiece(SampleKey key, const Piece& piece, int64_t value) {
  if (piece.time == 0 || key.reason == WaitReason::kIdleKernelThread) return;
  key.waited_ms = key.waited_until = 0;
  const Duration part(piece.wait ? piece.until - piece.time : 0);
  events_->Add({At(piece.time), part, value, 0, piece.wait ? EventKind::kWait : EventKind::kSample}, key);

  const WholeWait& whole = piece.whole;
  const Duration length(whole.ended - whole.began);
  if (whole.began == 0 || length < rules_.least_stall) return;
  events_->Add({.start = At(whole.began),
                .length = length,
                .value = static_cast<int64_t>(whole.began),
                .kind = EventKind::kStall,
                .ongoing = whole.ongoing,
                .began_earlier = whole.began_earlier},
               key);
  // The budget for stacks has raised the threshold, and this wait stands for others below it that were not seen.
  if (piece.exact || whole.ongoing) return;
  const double weight = static_cast<double>(piece.value) / static_cast<double>(part.count());
  events_->Add({.start = At(whole.began),
                .length = std::chrono::duration_cast<Duration>(length * weight),
                .value = std::max<int64_t>(static_cast<int64_t>(weight) - 1, 1),
                .kind = EventKind::kStallsDropped},
               {.task = key.task, .type = key.type, .idle = key.idle});
}

void EventWriter::AddLife(TaskId task, const Segment& segment) {
  const bool brief =
      segment.starts_process && segment.exit_status && Duration(segment.until - segment.from) < kBriefLife;
  if (brief && !rules_.brief_lives && segment.exit_status == 0) return;
  if (segment.starts_process) events_->Add({.start = At(segment.from), .kind = EventKind::kStart}, {.task = task});
  if (segment.exit_status) {
    events_->Add({.start = At(segment.until), .value = *segment.exit_status, .kind = EventKind::kEnd}, {.task = task});
  }
}

}  // namespace profd::account
