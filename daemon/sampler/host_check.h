#pragma once

#include <string_view>

#include "daemon/kernel/kernel_stacks.h"
#include "profd/base/result.h"

namespace profd::sampler {

// Fails, with the fix, on a kernel that has no BTF.
Result<> CheckHost();
// For a kernel that has refused something. Distributions add later features to old versions, so a version alone
// refuses none.
Result<> CheckKernelAge();

// Kernels before 6.1.36 and 6.3.10 can deadlock when BPF reads user memory in an interrupt.
// The arguments are uname's; Debian and Ubuntu give the real patch level only elsewhere.
bool UserReadsAreSafe(std::string_view release, std::string_view version, std::string_view ubuntu_signature);
// By its version, or else by finding the fix in its code.
bool UserReadsAreSafe(const kernel::KernelStacks& kernel);

// With ftrace switched off, a probe on a kernel function attaches but never fires. On 6.1 it also leaves a stale
// flag, over which the kernel later shuts ftrace down for good.
Result<> CheckFtraceIsOn();
bool HasKprobes();

}  // namespace profd::sampler
