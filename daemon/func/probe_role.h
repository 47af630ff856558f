#pragma once

#include <span>

#include "daemon/collect/collector.h"
#include "profd/api/probe_protocol.h"

namespace profd::func {

// profd's main calls this with the arguments after kProbeFlag, and the options for a recording.
int RunProbe(std::span<char* const, kProbeArguments> arguments, const Result<collect::CollectorOptions>& collector);

}  // namespace profd::func
