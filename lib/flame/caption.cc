#include "lib/flame/caption.h"

#include <algorithm>
#include <array>

#include "profd/api/selector_words.h"

namespace profd {
namespace {

std::string Spaced(std::string name) {
  std::ranges::replace(name, '_', ' ');
  return name;
}

std::string WhatIsMeasured(const Profile& profile, const FlameOptions& options) {
  constexpr auto kTypeWords = std::to_array<std::string_view>({"CPU", "runnable", "blocked", "off-CPU", "wall"});
  const TypeChoice type = options.selection.type;
  if (type == TypeChoice::kCpu && profile.info.measure != Measure{}) return Spaced(profile.info.measure.name);
  if (type == TypeChoice::kMemory) return options.count_samples ? "memory samples" : "memory";
  return fmt::format("{} {}", kTypeWords[Index(type)], options.count_samples ? "samples" : "time");
}

}  // namespace

Measure DrawnMeasure(const Profile& profile, const FlameOptions& options) {
  if (options.count_samples) return {"samples", "count"};
  return MeasureOf(profile.info, options.selection.type).value_or(profile.info.measure);
}

std::string UnitWord(const Measure& measure) {
  return measure.unit == "count" || measure.unit.empty() ? Spaced(measure.name) : measure.unit;
}

std::string Heading(const Profile& profile, const FlameOptions& options) {
  return (options.title.empty() ? "" : options.title + ": ") + WhatIsMeasured(profile, options) +
         SelectorWords(options.selection);
}

}  // namespace profd
