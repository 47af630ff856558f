#pragma once

// The generated header uses these types and does not declare them.
#include "profd/abi/control.h"
#include "profd/abi/probed.h"

#include <bpf/bpf.h>
#include <collector.skel.h>
#include <kernel_calls.skel.h>
#include <with_runtimes.skel.h>
