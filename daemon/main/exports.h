#pragma once

#include <optional>
#include <vector>

#include "daemon/config/config.h"
#include "daemon/export/metrics/time_metrics.h"
#include "daemon/export/push/pusher.h"

namespace profd::daemon {

// The one list of what is in daemon/export. For the feed's thread.
struct Exports {
  metrics::TimeMetrics metrics;
  std::optional<push::Pusher> pusher;

  // Returns those that are on. `memory` is for each.
  std::vector<exports::Consumer*> Configure(const config::Config& config, size_t memory) {
    metrics.SetMaxNames(config.max_metric_names);
    std::vector<exports::Consumer*> consumers = {&metrics};
    if (config.push.url.empty()) {
      pusher.reset();
    } else {
      if (!pusher) pusher.emplace();
      pusher->Configure(config.push, memory);
      consumers.push_back(&*pusher);
    }
    return consumers;
  }
};

}  // namespace profd::daemon
