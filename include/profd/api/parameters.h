// Reading the parameters of a request one at a time.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "profd/base/result.h"
#include "profd/base/url.h"

namespace profd {

// Removes every parameter of that name, and returns the last one's value.
std::optional<std::string> TakeParameter(Parameters& parameters, std::string_view name);
Result<int> TakeNumber(Parameters& parameters, std::string_view name, std::string_view fallback, int least, int most);

}  // namespace profd
