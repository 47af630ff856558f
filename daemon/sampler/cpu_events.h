#pragma once

#include <map>
#include <vector>

#include "daemon/sampler/bpf_object.h"
#include "daemon/sampler/event_kind.h"
#include "daemon/sampler/sample_schedule.h"
#include "daemon/sampler/side_band.h"
#include "profd/base/random_seed.h"
#include "profd/base/unique_fd.h"

namespace profd::sampler {

// Hears of the BPF programs that the calling thread loads. Ours are loaded before any CpuEvents can be open, and to
// find their names in kallsyms would take as much CPU time as two idle minutes.
Result<SideBandBuffer> WatchOwnProgramLoads();

// The perf events of every online CPU. They are per CPU, not per process, so that no process is too brief to sample.
class CpuEvents {
 public:
  // `epoll` is made readable when a side-band buffer is filling. It and `program` outlive this object.
  static Result<CpuEvents> Open(const SamplerOptions& options, const BpfObject& program, int epoll);

  // For a CPU that has gone offline or come back.
  Result<> Reopen(int cpu);
  // For the clock only.
  Result<> SetFrequency(int frequency);
  // Begins the timer's next stretch if that is due, and gives the time at which to call again.
  MonoTime KeepOutOfStep();
  void Disable();
  void ReadSideBand(MonoTime until, SideBandBatch& batch);

  const EventKind& event() const { return event_; }
  int cpus() const { return static_cast<int>(cpus_.size()); }
  Feature NmiFeature() const;

 private:
  struct Unmap {
    void operator()(void* pages) const;
  };
  using Doorbell = std::unique_ptr<void, Unmap>;

  struct Cpu {
    UniqueFd sampling;
    SideBandBuffer side_band;
    Doorbell doorbell;
    UniqueFd nmi;
    std::vector<UniqueFd> counters;
  };

  CpuEvents(const BpfObject& program, int epoll) : program_(&program), epoll_(epoll) {}
  Result<> OpenCpu(int cpu);
  Result<UniqueFd> OpenSampling(int cpu) const;
  Result<Doorbell> OpenDoorbell(int cpu) const;
  UniqueFd OpenNmi(int cpu) const;
  Result<UniqueFd> OpenCounter(int cpu, size_t counter) const;

  const BpfObject* program_;
  int epoll_;
  EventKind event_;
  std::vector<EventKind> counters_;
  int frequency_ = 0;
  SampleSchedule schedule_{RandomSeed()};
  Duration period_{};
  MonoTime stretch_ends_ = MonoTime::max();
  bool nmi_wanted_ = false;
  std::map<int, Cpu> cpus_;
};

}  // namespace profd::sampler
