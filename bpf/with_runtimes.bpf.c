// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// The collector again, with the code that reads runtimes. Even where it is never run, that code takes the verifier
// long.

#define WITH_RUNTIMES true
#include "collector.bpf.c"  // NOLINT(bugprone-suspicious-include)
