#pragma once

#include "daemon/account/segment.h"

namespace profd::account {

struct EventRules {
  Duration least_stall = Duration::max();
  bool brief_lives = false;  // else a brief process has events only if it failed
};

// Adds the events of a slice, without their details.
class EventWriter {
 public:
  // `events` outlives this object. `wall_offset` leads from the kernel's clock to the wall's.
  EventWriter(Events& events, EventRules rules, Duration wall_offset)
      : events_(&events), rules_(rules), wall_offset_(wall_offset) {}

  // `value` is what the piece has come to stand for.
  void AddPiece(SampleKey key, const Piece& piece, int64_t value);
  void AddLife(TaskId task, const Segment& segment);

 private:
  WallTime At(uint64_t time) const { return WallTime(Duration(time) + wall_offset_); }

  Events* events_;
  EventRules rules_;
  Duration wall_offset_;
};

}  // namespace profd::account
