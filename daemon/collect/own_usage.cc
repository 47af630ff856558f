#include "daemon/collect/own_usage.h"

#include <unistd.h>

#include <sstream>

#include "profd/base/file.h"

namespace profd::collect {

size_t ResidentBytes() {
  size_t mapped = 0;
  size_t resident = 0;
  std::istringstream(ReadFile("/proc/self/statm").value_or("")) >> mapped >> resident;
  return resident * getpagesize();
}

}  // namespace profd::collect
