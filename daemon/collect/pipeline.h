#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "daemon/collect/health_report.h"
#include "daemon/collect/memory_watch.h"
#include "daemon/collect/rates.h"
#include "daemon/collect/record_router.h"
#include "daemon/collect/stack_sweeper.h"
#include "daemon/collect/stall_explainer.h"
#include "daemon/collect/window_clock.h"
#include "profd/base/unique_fd.h"

namespace profd::collect {

// The loop that drains the kernel's records, ends slices, and puts each out once its stacks have names. It collects
// with one set of options, from loading the BPF programs to removing them. For one thread.
class Pipeline {
 public:
  // Gets each slice, with the health as of its end. That leaves out this process's own CPU time and resident set.
  using Output = std::function<void(Slice, const Health&)>;

  // The counts go on from `before`. Step returns when the eventfd `wake` is written to.
  static Result<std::unique_ptr<Pipeline>> Start(const CollectorOptions& options, const Health& before, int wake,
                                                 Output output);

  // Waits for up to a second, and does what is due.
  void Step();
  // Ends the slice in progress for a client. `done` is called once it has been put out.
  void Flush(std::function<void()> done);
  Result<> StartBurst(const Burst& burst) { return rates_->StartBurst(burst, MonoNow()); }
  // Stops sampling and puts out all that is left.
  void Finish();
  collector_bpf& programs() const { return sampler_->programs(); }

 private:
  struct Records {
    account::RawSlice raw;
    ProfileInfo info;
    memory::Snapshot held;
  };
  struct EndedSlice {
    Records records;
    HealthReport::SliceFacts facts;
    bool ends_window = false;
    bool settles = false;
    bool follows = true;
    uint64_t sweep_ticket = 0;
    MonoTime deadline;
    std::optional<MonoTime> stacks_in;  // when the last of its stacks had been delivered
    std::function<void()> done;         // null unless a client asked for it
  };

  Pipeline(CollectorOptions options, const Health& before, int wake, Output output);
  MonoTime NextWantedSweep() const;
  void Wait() const;
  uint64_t Sweep();
  MonoTime Drain();
  void EndSlice(std::function<void()> done = nullptr);
  void ApplyProbes(Records& records) const;
  void PutOutReadySlices();
  void PutOut(EndedSlice slice);
  void RetakeCutWaits(const account::RawSlice& slice);
  std::shared_ptr<Profile> Write(const Records& records, Health* health, const Profile* before = nullptr);
  std::vector<std::string> Limits() const;
  size_t PendingBytes() const { return ledger_.PendingBytes() + (open_ ? open_->raw.bytes : 0); }
  bool NeedsRoom(MonoTime now);
  void KeepWithinMemory(bool window_ended);

  const CollectorOptions options_;
  const int wake_;
  const Output output_;
  HealthReport report_;
  MemoryWatch memory_;
  StallExplainer stalls_;
  account::Accounting accounting_;
  std::unique_ptr<Symbolizer> symbolizer_;
  account::Ledger ledger_;
  account::HandlerLedger handlers_;
  std::optional<RecordRouter> router_;
  std::unique_ptr<sampler::Sampler> sampler_;
  std::optional<Rates> rates_;
  std::optional<StackSweeper> sweeper_;
  std::optional<WindowClock> clock_;
  std::deque<EndedSlice> ended_;
  std::optional<Records> open_;  // of the slices that clients have asked for since the last that settled
  std::weak_ptr<const Profile> open_profile_;
  Duration cpu_for_clients_{};
  MonoTime last_sweep_;
  MonoTime next_memory_check_;
  bool finishing_ = false;
};

}  // namespace profd::collect
