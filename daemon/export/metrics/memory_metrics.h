#pragma once

#include <map>
#include <string>

#include "daemon/export/metrics/exposition.h"
#include "profd/profile/profile.h"

namespace profd::metrics {

// Resident memory and OOM kills, by unit. For one thread.
class MemoryMetrics {
 public:
  void Add(const Profile& slice, size_t max_names);
  void Write(Exposition& out) const;

 private:
  std::map<std::string, int64_t> bytes_;
  std::map<std::string, int64_t> kills_;
};

}  // namespace profd::metrics
