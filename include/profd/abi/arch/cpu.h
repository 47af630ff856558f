// Chooses the CPU's register numbers for BPF and the daemon.
#pragma once

#if defined(__x86_64__) || defined(__TARGET_ARCH_x86)
#include "profd/abi/arch/x86_64.h"
#elif defined(__aarch64__) || defined(__TARGET_ARCH_arm64)
#include "profd/abi/arch/aarch64.h"
#endif
