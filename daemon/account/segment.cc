#include "daemon/account/segment.h"

#include <algorithm>

namespace profd::account {

void Segment::Append(Segment later) {
  until = later.until;
  totals += later.totals;
  hardirq += later.hardirq;
  user_ticks += later.user_ticks;
  system_ticks += later.system_ticks;
  exit_status = later.exit_status;
  if (later.origin) origin = std::move(later.origin);
  // Only the wait that was open between the two can be in both. It came last, in up to three pieces.
  const size_t known = pieces.size();
  for (Piece& piece : later.pieces) {
    const std::span<Piece> open = std::span(pieces).first(known).last(std::min<size_t>(known, 3));
    const auto same = std::ranges::find_if(open, [&](const Piece& other) {
      return piece.wait && other.wait == piece.wait && other.type == piece.type && other.exact == piece.exact &&
             other.quota_cgroup == piece.quota_cgroup;
    });
    if (same == open.end()) {
      pieces.push_back(std::move(piece));
    } else {
      same->value += piece.value;
      same->ends_blocking = piece.ends_blocking;
      same->cpu = piece.cpu;
      same->until = piece.until;
      same->whole = piece.whole;
    }
  }
}

void RawSlice::Append(RawSlice later) {
  boost::unordered_flat_map<size_t, size_t> places;  // by the thread's hash
  for (size_t i = 0; i < segments.size(); ++i) places[BytesHash()(segments[i].thread)] = i;
  for (Segment& segment : later.segments) {
    const auto place = places.find(BytesHash()(segment.thread));
    if (place != places.end() && segments[place->second].IsOf(segment.thread)) {
      segments[place->second].Append(std::move(segment));
    } else {
      segments.push_back(std::move(segment));
    }
  }
  std::ranges::move(later.loose, std::back_inserter(loose));
  for (HandlerPiece& handler : later.handlers) {
    const auto same = std::ranges::find_if(handlers, [&](const HandlerPiece& other) {
      return other.measured.sampled == handler.measured.sampled && other.measured.cpu == handler.measured.cpu;
    });
    if (same == handlers.end()) {
      handlers.push_back(std::move(handler));
    } else {
      same->measured.value += handler.measured.value;
      std::ranges::move(handler.nmi_traces, std::back_inserter(same->nmi_traces));
    }
  }
  bytes += later.bytes;
}

}  // namespace profd::account
