#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "profd/api/health.h"

namespace profd::sampler {

class BpfObject;

struct HandlerTime {
  uint64_t handler = 0;
  int32_t irq = 0;
  int32_t cpu = 0;
  std::string name;
  Duration total{};
  MonoTime since;  // one that has been quiet for long is forgotten, and starts again from 0
};

// What the BPF programs have counted since they were loaded.
struct KernelCounts {
  int64_t samples_sent = 0;
  std::map<std::string, int64_t> samples_lost;
  std::map<std::string, int64_t> incidents;
  Histogram run_queue_delay;
  std::vector<HandlerTime> handlers;
};

KernelCounts ReadKernelCounts(const BpfObject& program);

}  // namespace profd::sampler
