#pragma once

#include <map>
#include <stdexcept>
#include <string>
#include <string_view>

#include "profd/base/text.h"

namespace profd::test {

// Prometheus's text format, by name and labels as written.
using Series = std::map<std::string, double>;

// Throws on a series that appears twice, which promtool lets pass.
inline Series ParseSeries(std::string_view text) {
  Series series;
  for (const std::string_view line : Split(text, '\n')) {
    if (line.starts_with('#')) continue;
    const size_t space = line.rfind(' ');
    if (!series.emplace(line.substr(0, space), std::stod(std::string(line.substr(space)))).second) {
      throw std::runtime_error("a series appears twice: " + std::string(line));
    }
  }
  return series;
}

inline double SumOfSeries(const Series& series, std::string_view prefix) {
  double sum = 0;
  for (const auto& [name, value] : series) sum += name.starts_with(prefix) ? value : 0;
  return sum;
}

}  // namespace profd::test
