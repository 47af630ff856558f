// Chooses what the programs know about the CPU. Each architecture's header defines the same names.
#pragma once

#include "../common.bpf.h"

#if defined(__TARGET_ARCH_x86)
#include "x86_64.bpf.h"
#elif defined(__TARGET_ARCH_arm64)
#include "aarch64.bpf.h"
#endif
