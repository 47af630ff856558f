#include "profd/api/parameters.h"

#include "profd/base/text.h"
#include "profd/base/units.h"

namespace profd {

std::optional<std::string> TakeParameter(Parameters& parameters, std::string_view name) {
  std::optional<std::string> taken;
  std::erase_if(parameters, [&](const auto& parameter) {
    if (parameter.first == name) taken = parameter.second;
    return parameter.first == name;
  });
  return taken;
}

Result<int> TakeNumber(Parameters& parameters, std::string_view name, std::string_view fallback, int least, int most) {
  const std::string text = TakeParameter(parameters, name).value_or(std::string(fallback));
  const std::optional<int> number = ParseDecimal<int>(text);
  if (number && *number >= least && *number <= most) return *number;
  return Fail("{}: expected a whole number from {} to {}, not '{}'", name, least, most, text);
}

}  // namespace profd
