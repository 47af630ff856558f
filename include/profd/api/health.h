#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "profd/base/clock.h"

namespace profd {

struct Feature {
  std::string name;
  bool available = false;
  std::string detail;  // how it works here, or why it does not and the fix
};

// A binary that accounts for cut stacks or unnamed frames.
struct BinaryGap {
  std::string path;
  int64_t cut_stacks = 0;
  int64_t unnamed_stacks = 0;
  std::string problem;
  std::string fix;
};

struct Histogram {
  std::vector<Duration> upper_bounds;
  std::vector<int64_t> counts;  // not cumulative; the extra last one is for values above every bound
  Duration sum{};
};

// How collection is going. Counts run from the daemon's start, and taken = reported + all that is lost.
struct Health {
  int64_t samples_taken = 0;
  int64_t samples_reported = 0;
  std::map<std::string, int64_t> samples_lost;  // by reason
  int64_t wait_stacks = 0;                      // of waits and wakers, which are not counted as samples

  int64_t user_stacks = 0;  // the samples and wait stacks that have a user part
  int64_t stacks_complete = 0;
  int64_t stacks_named = 0;
  std::map<std::string, int64_t> stacks_cut;  // by reason
  std::vector<BinaryGap> binary_gaps;         // worst first
  std::map<std::string, int64_t> incidents;   // by kind: throttling, lost mapping events, reader restarts

  Histogram run_queue_delay;

  int frequency = 0;  // in effect now, which a burst raises and a limit lowers
  int cpus = 0;
  bool paused = false;
  std::vector<std::string> limited;  // what the daemon is giving up to stay within its limits
  std::vector<Feature> features;

  Duration own_cpu{};        // of the daemon and its reader processes
  int64_t memory_bytes = 0;  // of those and the BPF maps
};

}  // namespace profd
