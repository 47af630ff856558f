#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "daemon/collect/collector.h"
#include "daemon/func/probe_session.h"

namespace profd::func {

// What profctl has asked for: see probe_protocol.h.
struct ProbeRequest {
  std::string glob;
  std::string_view target;
  int32_t pid = 0;
  ProbeLimits limits;
  std::string_view report;
  Duration slower_than{};
  collect::CollectorOptions collector;   // for a recording
  std::function<Result<>()> on_probing;  // lets a held command go
  int stop_fd = -1;

  bool held() const { return target == "held"; }
};

// What threads did within the calls that took longer than `slower_than`.
Result<Profile> RecordSlowCalls(const ProbeRequest& request);
// What the process allocated during the recording, and had not freed at its end.
Result<Profile> RecordHeap(const ProbeRequest& request);

}  // namespace profd::func
