#include "daemon/func/probe_target.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace profd::func {

std::string ProbeTarget::WhyNoFunctions() { return fmt::format("{}", fmt::join(notes_, "; ")); }

void ProbeTarget::Note(const std::string& note) {
  if (std::ranges::count(notes_, note) == 0) notes_.push_back(note);
}

std::string NearMatchesText(const std::vector<std::string>& names) {
  return names.empty() ? "" : fmt::format("; near matches: {}", fmt::join(names, ", "));
}

std::string TooManyMatchesText(const std::string& glob, const std::vector<std::string>& names) {
  constexpr size_t kExamples = 5;
  return fmt::format(
      "'{}' matches more than the {} functions that can be probed at once, such as {}; narrow the pattern", glob,
      static_cast<int>(kProbeMaxFunctions), fmt::join(std::span(names).first(std::min(kExamples, names.size())), ", "));
}

}  // namespace profd::func
