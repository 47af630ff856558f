#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "profd/base/result.h"

namespace profd {

// Names and values, in order. A name may repeat.
using Parameters = std::vector<std::pair<std::string, std::string>>;

// "a=1&b=x%20y", without the "?". Any bytes survive the round trip.
std::string EncodeParameters(const Parameters& parameters);
Result<Parameters> DecodeParameters(std::string_view query);

}  // namespace profd
