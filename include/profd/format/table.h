#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "profd/profile/profile.h"

namespace profd {

// "1.25 s", "31.4 MiB" or "1,234", as the measure's unit asks.
std::string FormatValue(int64_t value, const Measure& measure);

// Plain text in aligned columns. Cells may be anyone's bytes.
class TextTable {
 public:
  enum class Align : uint8_t { kLeft, kRight };
  struct Column {
    std::string title;
    Align align = Align::kRight;
  };

  explicit TextTable(std::vector<Column> columns);
  void AddRow(std::vector<std::string> cells);
  std::string Render() const;

 private:
  std::vector<Column> columns_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace profd
