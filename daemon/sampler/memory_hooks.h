#pragma once

#include <vector>

#include "daemon/kernel/kernel_stacks.h"
#include "daemon/sampler/kernel_types.h"
#include "daemon/sampler/sampler_options.h"
#include "profd/abi/memory.h"
#include "profd/api/health.h"

struct bpf_program;
struct collector_bpf;

namespace profd::sampler {

inline constexpr std::string_view kMemoryFeature = "memory";

// Before the load: sizes the table of claims, and leaves out the programs that are unwanted or that the kernel cannot
// run.
std::vector<Feature> ChooseMemoryHooks(collector_bpf& skeleton, const SamplerOptions& options, size_t memory_limit,
                                       const kernel::KernelStacks& kernel, const KernelTypes& types);
// After the load, and before the hooks that attach by themselves.
Result<> AttachMemoryHooks(collector_bpf& skeleton, std::vector<Feature>& features);

// By CPU.
std::vector<AbiPageTraffic> ReadPageTraffic(const collector_bpf& skeleton);
// Without that hook no page is claimed, and the claims that there are still end with their pages.
Result<> HookAllocations(collector_bpf& skeleton, bool hooked);

// Lists the claims that still hold, through the ring.
void TakeCensus(const bpf_program* program);

}  // namespace profd::sampler
