#include "daemon/store/roll_up.h"

#include "profd/profile/long_waits.h"
#include "profd/profile/thinning.h"

namespace profd::store {
namespace {

constexpr size_t kStacksPerStall = 12;

Profile Resampled(Profile profile, size_t stacks) {
  ThinEvents(profile, {.stalls = stacks / kStacksPerStall});
  Profile smaller;
  AddReduced(profile, {.grains = GrainsToLeave(profile.samples(), stacks)}, smaller);
  return smaller;
}

}  // namespace

void RollUp::Add(const WindowHead& head, const DecodedWindow& window, BlockReader& reader) {
  if (!Extends(head)) FinishWindow();
  if (!block_) block_ = head.id;
  if (window_) {
    window_->activity += head.activity;
  } else {
    window_ = {.id = head.id, .block = *block_, .level = level_, .activity = head.activity};
  }
  window_->last = head.last;
  reader.AddToSum(window);
  reader.MoveSumTo(contents_, {.samples = Loss::kIds, .threads = Loss::kIds});
  if (contents_.MemoryBytes() > block_memory_) contents_ = Resampled(std::move(contents_), stacks_);
  if (contents_.MemoryBytes() > block_memory_) FinishWindow();  // it is full of names, which are all kept
}

std::string RollUp::Finish() {
  FinishWindow();
  return std::move(records_);
}

bool RollUp::Extends(const WindowHead& window) const {
  return window_ && Follows(window_->activity.range, window.activity.range) &&
         InSamePeriod(window_->activity.range.start, window.activity.range.start, kLevels[level_].window);
}

void RollUp::FinishWindow() {
  if (!window_) return;
  SettleLongWaits(contents_, OlderClaims::kKeep);
  Profile contents = Resampled(std::exchange(contents_, {}), stacks_);
  contents.info.resolution = contents.info.range.end - contents.info.range.start;
  records_ += ToRecord(*window_, Compress(writer_.Encode(contents)));
  window_.reset();
}

}  // namespace profd::store
