// What the probes of `profctl func` need to know of a CPU's calls.
#pragma once

#include <vmlinux.h>

#include <bpf/bpf_helpers.h>

#if defined(__TARGET_ARCH_x86)
#include "x86_64_probes.bpf.h"
#elif defined(__TARGET_ARCH_arm64)
#include "aarch64_probes.bpf.h"
#endif
