#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "profd/base/clock.h"
#include "profd/base/file.h"
#include "profd/base/result.h"

namespace profd::sampler {

// Whose threads are profiled. With nothing set, the whole machine's.
struct Scope {
  std::vector<std::string> cgroups;  // these, their descendants, and the kernel work that they cause
  bool kernel_threads = true;        // beside `cgroups`, all that kernel threads do
  int32_t pid = 0;                   // this process, its descendants, and the kernel work that they cause
  bool from_exec = false;            // `pid` counts only from its next exec
  bool operator==(const Scope&) const = default;
};

struct SamplerOptions {
  int frequency = 49;
  std::string event = "cpu";  // perf's name for another event, such as "page-faults"
  Scope scope;
  size_t max_stack_size = 256 * kKiB;
  bool nmi = true;  // take stacks inside hard-interrupt handlers, where there is a PMU
  bool off_cpu_stacks = true;
  int off_cpu_stacks_per_second = 0;  // 0 scales with the CPUs
  // A wait at least this long always has its stack taken while the budget lasts; shorter ones are sampled.
  Duration certain_wait = std::chrono::milliseconds(50);
  bool runtimes_at_start = false;  // load the programs that read runtimes at once, and not when the first is seen
  bool memory = true;              // processes' totals, and OOM kills
  bool memory_stacks = true;
  std::vector<std::string> counters;  // events to count for each thread
  // These two load programs for someone else's uprobes to run.
  Duration slow_call{};  // record only the probed calls that take longer
  bool heap = false;     // end with the live allocations of `scope.pid`
  bool operator==(const SamplerOptions&) const = default;
};

// Refuses a sampling rate above ours or the kernel's limit, and names the limit.
Result<> CheckFrequency(int frequency);

// Checks what can be checked without privileges: limits, event names, and the kernel's highest frequency.
Result<> CheckSamplerOptions(const SamplerOptions& options);

}  // namespace profd::sampler
