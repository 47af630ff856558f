#pragma once

#include <string>
#include <string_view>

#include "profd/query/top.h"

namespace profd::cli::commands {

std::string ErrorCell(int64_t error, const Measure& measure);
std::string TopTable(const Top& top, GroupKey key, TypeChoice type);

std::string NeighboursTable(const Top& top, std::string_view function);

// A key's name as the title of a column.
std::string ColumnTitle(std::string_view name);

}  // namespace profd::cli::commands
