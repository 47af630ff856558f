#include "profd/base/log.h"

#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "profd/base/text.h"

namespace profd {
namespace {

std::atomic<LogLevel> most_verbose_level = LogLevel::kInfo;

// The variable is inherited by a service's children, so it counts only while it names our standard error.
bool JournalIsListening() {
  const char* stream = std::getenv("JOURNAL_STREAM");
  struct stat status{};
  return stream != nullptr && fstat(STDERR_FILENO, &status) == 0 &&
         stream == fmt::format("{}:{}", status.st_dev, status.st_ino);
}

}  // namespace

void SetLogLevel(LogLevel most_verbose) { most_verbose_level = most_verbose; }

void WriteLog(LogLevel level, std::string_view message) {
  if (level > most_verbose_level) return;
  static const bool kJournal = JournalIsListening();
  const std::string prefix =
      kJournal ? fmt::format("<{}>", static_cast<int>(level))
               : fmt::format("{}: {}", program_invocation_short_name, level == LogLevel::kWarning ? "warning: " : "");
  std::fputs((prefix + Printable(message) + "\n").c_str(), stderr);
}

}  // namespace profd
