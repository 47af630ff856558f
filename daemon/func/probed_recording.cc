#include "daemon/func/probed_recording.h"

#include "profd/profile/reduce.h"

namespace profd::func {

Result<std::unique_ptr<ProbedRecording>> ProbedRecording::Start(const collect::CollectorOptions& options) {
  std::unique_ptr<ProbedRecording> self(new ProbedRecording);
  const auto add = [&whole = self->profile_, room = options.memory_limit / 8](const collect::Slice& slice) {
    whole.Merge(*slice.profile);
    ReduceToFit(whole, room);
  };
  PROFD_TRY(Assign(self->collector_, collect::Collector::Start(options, add)));
  return self;
}

Profile ProbedRecording::Finish(bool memory) {
  collector_.reset();
  std::erase_if(profile_.EditSamples(), [&](const Sample& sample) { return IsGauge(sample.key.type) != memory; });
  profile_.info.resolution = profile_.info.observed;  // a file is one window
  return std::move(profile_);
}

}  // namespace profd::func
