#pragma once

#include <functional>
#include <memory>

#include "daemon/runtime/options.h"
#include "daemon/sampler/sampler_options.h"
#include "daemon/symbols/binaries.h"
#include "profd/api/health.h"
#include "profd/base/result.h"
#include "profd/profile/profile.h"

struct collector_bpf;

namespace profd::collect {

inline constexpr Duration kWindowLength = std::chrono::seconds(10);

struct CollectorOptions {
  sampler::SamplerOptions sampler;
  symbols::BinaryOptions binaries;
  runtime::Options runtimes;
  size_t memory_limit = 0;                             // of the whole daemon
  double cpu_limit = 0;                                // in cores; 0 is none
  Duration naming_patience = std::chrono::seconds(2);  // how long a finished slice waits for slow binaries
  bool all_events = false;                             // as a recording wants
  bool operator==(const CollectorOptions&) const = default;
};

// A window is collected as one slice, or as several when clients ask for the latest data or memory is short.
struct Slice {
  std::shared_ptr<const Profile> profile;
  // This slice and those before it that did not settle, divided among stacks as if nobody had asked for them. It
  // replaces them wherever all of that time is wanted. Null if there are none before it.
  std::shared_ptr<const Profile> so_far;
  bool settles = true;  // no later slice will replace it
  bool ends_window = false;
  bool near_memory_limit = false;  // the daemon as a whole is, or has just been
};

struct Burst {
  int frequency = 0;
  Duration duration{};
  sampler::Scope scope;  // narrows the daemon's own: one pid or one cgroup
};

// Runs the pipeline from the kernel to named profiles on threads of its own. Every method is thread-safe.
class Collector {
 public:
  // Callbacks run on the collector's thread and must not block.
  using SliceSink = std::function<void(Slice)>;

  static Result<std::unique_ptr<Collector>> Start(const CollectorOptions& options, SliceSink sink);
  // Delivers the last slice.
  ~Collector();

  // Ends the slice in progress, and calls `done` once the sink has everything up to now.
  void Flush(std::function<void()> done);

  // These block for up to a few seconds. After a failure all goes on as before.
  Result<> Reconfigure(const CollectorOptions& options);
  Result<> StartBurst(const Burst& burst);
  void Pause();  // removes every hook, so a paused daemon costs nothing
  Result<> Resume();

  // For uprobes to run. Only while it is neither paused nor reconfigured.
  collector_bpf& programs() const;

  // As of the last slice.
  Health health() const;
  // False if the collector's thread has stopped making progress.
  bool Alive() const;

 private:
  class Impl;
  explicit Collector(std::unique_ptr<Impl> impl);
  std::unique_ptr<Impl> impl_;
};

}  // namespace profd::collect
