// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// The programs of the collector share their maps, so they are one object.

#include "heap.bpf.h"
#include "interrupts.bpf.h"
#include "kernel_work.bpf.h"
#include "lifecycle.bpf.h"
#include "memory.bpf.h"
#include "notices.bpf.h"
#include "oom.bpf.h"
#include "sampling.bpf.h"
#include "scheduler.bpf.h"
#include "slow_calls.bpf.h"
#include "sweep.bpf.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";
