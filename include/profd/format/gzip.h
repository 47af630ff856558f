#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "profd/base/result.h"

namespace profd {

bool IsGzip(std::string_view bytes);
std::string Gzip(std::string_view bytes);
// Data that would expand past `limit` is refused before any memory is spent on it.
Result<std::string> Gunzip(std::string_view bytes, size_t limit);

}  // namespace profd
