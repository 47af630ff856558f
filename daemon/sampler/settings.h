#pragma once

#include "daemon/kernel/kernel_stacks.h"
#include "daemon/sampler/kernel_types.h"
#include "daemon/sampler/sampler_options.h"
#include "profd/abi/control.h"

namespace profd::sampler {

// Of an AbiTotals as it is sent.
size_t TotalsSize(const AbiSettings& settings);

// What the BPF programs are to know of the options and of this machine.
Result<AbiSettings> MakeSettings(const SamplerOptions& options, const kernel::KernelStacks& kernel,
                                 const KernelTypes& types, size_t memory_limit);

int OnlineCpus();
int WaitStacksPerSecond(const SamplerOptions& options, int cpus = OnlineCpus());

// A cgroup's path as BPF builds it: no mount point, no slash at the end, and empty for the root.
std::string ScopePath(std::string_view cgroup);

}  // namespace profd::sampler
