#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "profd/api/health.h"
#include "profd/base/clock.h"
#include "profd/base/result.h"

namespace profd {

struct StoreStatus {
  std::string path;     // empty where history is kept in memory only by choice
  std::string problem;  // why it is not being written now, or what was set aside; empty if all is well
  int64_t bytes = 0;
  int64_t max_bytes = 0;
  WallTime oldest;  // the epoch while there is no history
};

struct PushStatus {
  std::string url;      // without credentials; empty if pushing is off
  std::string problem;  // of the last attempt
  int64_t sent = 0;     // requests
  int64_t failed = 0;
  int64_t dropped = 0;
  int64_t queued_bytes = 0;
};

// GET /v1/status
struct Status {
  std::string version;
  int32_t pid = 0;
  Duration uptime{};
  std::vector<std::string> scope_cgroups;
  int32_t scope_pid = 0;
  Health health;
  StoreStatus store;
  PushStatus push;
};

// The fields of `health` are at the top level.
std::string StatusToJson(const Status& status);
Result<Status> StatusFromJson(std::string_view text);

}  // namespace profd
