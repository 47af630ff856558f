#pragma once

#include <array>

#include "daemon/export/consumer.h"
#include "daemon/export/metrics/exposition.h"
#include "daemon/export/metrics/memory_metrics.h"
#include "daemon/export/metrics/named_counters.h"

namespace profd::metrics {

// Where the machine's time and memory have gone since the daemon started. For one thread.
class TimeMetrics final : public exports::Consumer {
 public:
  // The cap for each label whose values are anyone's text.
  void SetMaxNames(size_t max_names) { max_names_ = max_names; }
  Pace pace() const override { return Pace::kAtOnce; }
  void Add(const Profile& slice) override;
  void Revise(const Profile& window, bool settles) override;
  void Write(Exposition& out) const;

 private:
  void AddThread(const Task& task, const ThreadTotals& totals);

  size_t max_names_ = 0;
  std::array<NamedCounters, kTaskLabels.size()> by_label_;  // empty unless the label reaches metrics
  NamedCounters modules_;
  NamedCounters causes_;  // by unit and CauseKind
  std::array<RevisedCounter, kEnumNames<WaitReason>.size()> blocked_{};
  std::array<RevisedCounter, kEnumNames<Context>.size()> contexts_{};
  MemoryMetrics memory_;
  Duration observed_{};
};

}  // namespace profd::metrics
