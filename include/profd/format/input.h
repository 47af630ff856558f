#pragma once

#include <cstddef>
#include <string_view>

#include "profd/base/file.h"
#include "profd/base/result.h"
#include "profd/profile/profile.h"

namespace profd {

// Before and after decompression.
inline constexpr size_t kMaxInputBytes = 256 * kMiB;

// Reads pprof or folded stacks, gzipped or not.
Result<Profile> ReadProfile(std::string_view bytes);
// The same from a file or a pipe, whose `name` is for messages. Plain folded text is not held whole, and may be larger.
Result<Profile> ReadProfileFrom(int fd, std::string_view name);

}  // namespace profd
