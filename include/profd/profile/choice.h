#pragma once

#include <string>
#include <string_view>

#include "profd/base/result.h"
#include "profd/profile/sample.h"

namespace profd {

// Reads an enum's name as a user typed it. The error lists the names.
template <typename Enum>
Result<Enum> ParseChoice(std::string_view text) {
  if (const auto value = EnumNamed<Enum>(text); value && !text.empty()) return *value;
  std::string names;
  for (const std::string_view name : kEnumNames<Enum>) names.append(names.empty() ? "" : ", ").append(name);
  return Fail("'{}' is not one of: {}", text, names);
}

}  // namespace profd
