#include "profd/api/selector_words.h"

#include <algorithm>

#include "profd/api/profile_query.h"

namespace profd {

std::string SelectorWords(const Selection& selection) {
  const std::span<const SelectorInfo> selectors = Selectors();
  std::string words;
  for (const auto& [name, value] : ToParameters({.selection = selection})) {
    const auto selector = std::ranges::find(selectors, name, &SelectorInfo::name);
    if (selector == selectors.end() || name == "type") continue;
    words += selector->value_name.empty() ? ", " + name : fmt::format(", {} {}", name, value);
  }
  return words;
}

}  // namespace profd
