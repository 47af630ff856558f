#pragma once

#include <memory>

#include "daemon/collect/collector.h"

namespace profd::func {

// The usual collector, run beside probes that tell it what to record.
class ProbedRecording {
 public:
  static Result<std::unique_ptr<ProbedRecording>> Start(const collect::CollectorOptions& options);

  // Until Finish.
  collector_bpf& programs() const { return collector_->programs(); }
  // The samples of memory if `memory` is set, and else the others.
  Profile Finish(bool memory);

 private:
  ProbedRecording() = default;

  Profile profile_;  // the collector's thread writes it
  std::unique_ptr<collect::Collector> collector_;
};

}  // namespace profd::func
