#pragma once

#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <string>
#include <string_view>

namespace profd {

// The machine's files, even for a container, if that shares its pid namespace.
inline constexpr std::string_view kHostRoot = "/proc/1/root";

// A container has a host name of its own, so it is told the machine's.
inline std::string HostName() {
  if (const char* told = getenv("PROFD_HOST_NAME"); told != nullptr && *told != '\0') return told;
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

}  // namespace profd
