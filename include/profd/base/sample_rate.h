#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "profd/base/file.h"
#include "profd/base/units.h"

namespace profd {

// The sysctl kernel.perf_event_max_sample_rate, in Hz, if it can be read. The kernel may lower it at any time.
inline std::optional<int64_t> KernelMaxSampleRate() {
  const std::string text = ReadFile("/proc/sys/kernel/perf_event_max_sample_rate").value_or("");
  return ParseDecimal<int64_t>(std::string_view(text).substr(0, text.find('\n')));
}

}  // namespace profd
