#pragma once

#include <fmt/format.h>

#include <string_view>
#include <utility>

namespace profd {

// The values are syslog's.
enum class LogLevel { kError = 3, kWarning = 4, kInfo = 6 };

void SetLogLevel(LogLevel most_verbose);

// Writes one line to standard error, with the priority prefix that journald reads when it is listening.
void WriteLog(LogLevel level, std::string_view message);

template <typename... Args>
void Log(LogLevel level, fmt::format_string<Args...> format, Args&&... args) {
  WriteLog(level, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace profd
