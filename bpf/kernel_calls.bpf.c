// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// Run once, and attached to nothing: whether the start of one kernel function calls another.

#include <vmlinux.h>
// After the kernel's types.
#include <bpf/bpf_helpers.h>

#include "arch/cpu.bpf.h"

enum { kShortestCall = 4, kReach = 128 };

const volatile __u64 caller = 0;
const volatile __u64 callee = 0;

SEC("raw_tp")
int calls_callee(void* context) {
  for (u64 offset = kShortestCall; offset < kReach; offset++) {
    if (kernel_callee(caller + offset) == callee) return 1;
  }
  return 0;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
