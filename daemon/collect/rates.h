#pragma once

#include <optional>

#include "daemon/collect/collector.h"
#include "daemon/collect/governor.h"
#include "daemon/collect/page_storm.h"
#include "daemon/sampler/sampler.h"

namespace profd::collect {

// The rates of stacks in effect: as configured, raised by a burst, or lowered under limits.cpu.
class Rates {
 public:
  // Both outlive this object.
  Rates(sampler::Sampler& sampler, const CollectorOptions& options)
      : sampler_(sampler), options_(options), governor_(options.cpu_limit) {}

  Result<> StartBurst(const Burst& burst, MonoTime now);
  // `cpu` is what collection has used so far. Call it about once a second, and at next_change().
  void Update(Duration cpu, MonoTime now);
  MonoTime next_change() const { return burst_ ? burst_->until : MonoTime::max(); }

  int frequency() const { return burst_ ? burst_->frequency : governor_.Lower(options_.sampler.frequency); }
  bool limited() const { return governor_.limiting(); }
  bool memory_stacks_paused() const { return storm_.raging(); }

 private:
  struct RunningBurst {
    int frequency = 0;
    MonoTime until;
  };
  struct Reading {
    Duration cpu{};
    MonoTime time;
  };

  void Apply();
  void WatchForPageStorm(MonoTime now);

  sampler::Sampler& sampler_;
  const CollectorOptions& options_;
  Governor governor_;
  PageStorm storm_;
  MonoTime storm_checked_;
  std::optional<RunningBurst> burst_;
  std::optional<Reading> last_;
};

}  // namespace profd::collect
