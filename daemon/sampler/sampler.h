#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "daemon/sampler/bpf_object.h"
#include "daemon/sampler/cpu_events.h"
#include "daemon/sampler/kernel_counts.h"
#include "daemon/sampler/record_sink.h"
#include "daemon/sampler/runtime_programs.h"
#include "profd/abi/probed.h"

struct bpf_map;
struct ring_buffer;

namespace profd::sampler {

// A higher rate until a deadline, for every thread in scope or for one process or cgroup.
struct BurstFilter {
  MonoTime until;
  int32_t pid = 0;
  uint64_t cgroup = 0;
};

// The daemon's one door to the kernel. It is for one thread, apart from SweepStacks.
class Sampler final : private process::RuntimeCapture {
 public:
  // `sink` outlives the sampler. No thread has totals before the first SweepTotals.
  static Result<std::unique_ptr<Sampler>> Start(const SamplerOptions& options, const kernel::KernelStacks& kernel,
                                                size_t memory_limit, RecordSink& sink);

  // Readable when a buffer is filling, or holds something urgent.
  int fd() const { return epoll_.get(); }
  // Delivers everything from before the time that it returns, which is that of the call.
  MonoTime Drain();

  // Delivers every thread's totals. True if there are waits whose stacks SweepStacks should take.
  Result<bool> SweepTotals();
  // Reads other processes' memory, which can sleep for any time.
  enum class Swept { kAll, kSomeLocked, kOutOfRoom };
  Swept SweepStacks() const;
  void HoldStackSweep(bool hold);
  // At the next sweep, if the thread still waits. A later call may push it out.
  void RetakeStack(uint64_t span);
  // Whether threads have changed cgroup which only a sweep will find.
  bool sweep_wanted() const { return sweep_wanted_; }

  // Whether a runtime has been seen whose frames cannot be captured just yet.
  bool loading() const { return runtime_programs_.loading(); }

  Result<> SetRates(int frequency, int wait_stacks_per_second);
  Result<> SetBurst(int frequency, const BurstFilter& filter);
  // Keeps the timer out of step with periodic work. Call it last before sleeping, as no sample comes for a period after
  // it, and wake by the time that it returns.
  MonoTime KeepOutOfStep() { return events_->KeepOutOfStep(); }
  void ResendCgroups();
  void StopSampling() { events_->Disable(); }

  collector_bpf& programs() const { return *program_.operator->(); }
  // With their addresses.
  Result<std::vector<std::pair<uint64_t, AbiAllocation>>> LiveAllocations() const;

  KernelCounts Counts();
  // How many of the samples that the last Counts() included are yet to be delivered.
  int64_t SamplesInFlight() const { return counted_samples_ - delivered_samples_ + samples_after_count_; }
  const EventKind& event() const { return events_->event(); }
  int cpus() const { return events_->cpus(); }
  bool accounts_interrupt_time() const { return program_.accounts_interrupt_time(); }
  std::vector<Feature> Features() const;
  size_t KernelMemoryBytes() const;
  // What the ring, which is mapped twice, adds to the daemon's resident set.
  size_t MappedBytes() const;

 private:
  Sampler(BpfObject program, RecordSink& sink);
  void Publish(uint64_t key, const AbiRuntime& runtime) override;
  void Withdraw(uint64_t key) override;
  void ResendNames() override;
  void ReadSideBand();
  void Deliver(const AbiHeader& header);
  void ReopenChangedCpus();
  void DeliverTotals(const void* record);
  Result<> DeliverSpilled(const bpf_map* map);

  BpfObject program_;
  RecordSink& sink_;
  UniqueFd epoll_;
  RuntimePrograms runtime_programs_{program_, epoll_.get()};
  std::unique_ptr<ring_buffer, void (*)(ring_buffer*)> ring_;
  std::optional<CpuEvents> events_;
  SideBandBatch side_band_;
  MonoTime side_band_read_;
  MonoTime drain_until_;
  std::map<int, std::pair<MonoTime, MonoTime>> changed_cpus_;  // when the change began, and its latest step
  size_t swept_threads_ = 0;
  int64_t counted_samples_ = 0;
  int64_t delivered_samples_ = 0;
  int64_t samples_after_count_ = 0;
  uint64_t spilled_ = 0;
  bool stacks_wanted_ = false;
  bool sweep_wanted_ = false;
};

}  // namespace profd::sampler
