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

}  // namespace profd
