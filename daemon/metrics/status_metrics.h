#pragma once

#include "daemon/history/fault.h"
#include "daemon/metrics/exposition.h"
#include "profd/api/status.h"

namespace profd {

// The profiler's own health.
void WriteStatusMetrics(const Status& status, HistoryFault fault, Exposition& out);

}  // namespace profd
