#pragma once

#include <memory>
#include <vector>

#include "daemon/kernel/kernel_stacks.h"
#include "daemon/sampler/kernel_types.h"
#include "daemon/sampler/sampler_options.h"
#include "profd/api/health.h"

struct AbiSettings;
struct collector_bpf;

namespace profd::sampler {

// The collector's BPF object, loaded with the hooks that this kernel has.
class BpfObject {
 public:
  static Result<BpfObject> Load(const SamplerOptions& options, const kernel::KernelStacks& kernel, size_t memory_limit);

  // The programs that take stacks, loaded again with the code that reads runtimes. They share this object's maps, and
  // have taken over from its programs on return. For any thread.
  Result<BpfObject> LoadSuccessors() const;

  Result<> AttachHooks();

  collector_bpf* operator->() const { return skeleton_.get(); }
  const std::vector<Feature>& features() const { return features_; }
  bool with_runtimes() const { return with_runtimes_; }
  // What the kernel has allocated for the maps, apart from each thread's storage.
  size_t map_bytes() const { return map_bytes_; }
  // Whether the scheduler leaves interrupt time out of threads' running time.
  bool accounts_interrupt_time() const { return accounts_interrupt_time_; }

 private:
  struct Destroy {
    void operator()(collector_bpf* skeleton) const;
  };

  BpfObject() = default;
  static Result<BpfObject> LoadWith(const AbiSettings& settings, const SamplerOptions& options,
                                    const kernel::KernelStacks& kernel, const KernelTypes& types, size_t memory_limit);
  Result<> Open(const AbiSettings& settings, bool with_runtimes);
  void ChooseHooks(const SamplerOptions& options, const kernel::KernelStacks& kernel, const KernelTypes& types,
                   size_t memory_limit);
  void AttachResumeProbe();

  std::unique_ptr<collector_bpf, Destroy> skeleton_;
  std::vector<Feature> features_;
  std::string resume_probe_;  // the function to probe, on a kernel with neither a doorbell nor sched_exit_tp
  size_t map_bytes_ = 0;
  bool with_runtimes_ = false;
  bool accounts_interrupt_time_ = false;
};

}  // namespace profd::sampler
