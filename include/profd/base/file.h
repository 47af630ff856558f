#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "profd/base/result.h"

namespace profd {

inline constexpr size_t kKiB = 1024;
inline constexpr size_t kMiB = 1024 * kKiB;

// Both fail with EFBIG past `limit` bytes. `name` is for messages.
Result<std::string> ReadAll(int fd, std::string_view name, size_t limit);
Result<std::string> ReadFile(const std::string& path, size_t limit = 16 * kMiB);

Result<> WriteAll(int fd, std::string_view name, std::string_view bytes);

}  // namespace profd
