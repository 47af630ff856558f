#include "cli/commands/top_table.h"

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>

#include "profd/base/text.h"
#include "profd/base/units.h"
#include "profd/format/table.h"

namespace profd::cli::commands {

std::string ColumnTitle(std::string_view name) { return boost::to_upper_copy(std::string(name)); }

std::string ErrorCell(int64_t error, const Measure& measure) {
  return error == 0 ? "-" : "±" + FormatValue(error, measure);
}

std::string TopTable(const Top& top, GroupKey key, TypeChoice type) {
  const Measure& measure = top.measure;
  const Duration observed = top.info.observed;
  const bool has_self = HasSelf(key);
  const bool has_error = std::ranges::any_of(top.rows, &TopRow::error);
  const bool has_average = !has_self && measure.IsTime() && observed > Duration{};
  const bool has_module = std::ranges::any_of(top.rows, [](const TopRow& row) { return !row.module.empty(); });

  std::vector<TextTable::Column> columns;
  if (has_self) columns = {{"SELF"}, {"SELF%"}};
  columns.insert(columns.end(), {{"TOTAL"}, {"TOTAL%"}});
  // Beside the figure that it is about.
  const ptrdiff_t error_place = key == GroupKey::kFunction ? 1 : std::ssize(columns) - 1;
  if (has_error) columns.insert(columns.begin() + error_place, {"ERROR"});
  if (has_average) columns.push_back({type == TypeChoice::kCpu ? "CPUS" : "THREADS"});
  if (top.idle > 0) columns.push_back({"IDLE"});
  if (has_module) columns.push_back({"MODULE", TextTable::Align::kLeft});
  columns.push_back({ColumnTitle(NameOf(key)), TextTable::Align::kLeft});

  TextTable table(std::move(columns));
  for (const TopRow& row : top.rows) {
    std::vector<std::string> cells;
    if (has_self) cells = {FormatValue(row.self, measure), FormatShare(row.self, top.total)};
    cells.insert(cells.end(), {FormatValue(row.total, measure), FormatShare(row.total, top.total)});
    if (has_error) cells.insert(cells.begin() + error_place, ErrorCell(row.error, measure));
    if (has_average)
      cells.push_back(fmt::format("{:.2f}", measure.Nanoseconds(row.total) / static_cast<double>(observed.count())));
    if (top.idle > 0) cells.push_back(row.idle == 0 ? "-" : FormatValue(row.idle, measure));
    if (has_module) cells.push_back(row.module);
    cells.push_back(row.name);
    table.AddRow(std::move(cells));
  }
  return table.Render();
}

std::string NeighboursTable(const Top& top, std::string_view function) {
  const Neighbours& neighbours = top.neighbours;
  const Measure& measure = top.measure;
  const auto section = [&](const char* title, const std::vector<TopRow>& rows) {
    TextTable table({{"TOTAL"}, {"SHARE"}, {title, TextTable::Align::kLeft}});
    for (const TopRow& row : rows) {
      table.AddRow({FormatValue(row.total, measure), FormatShare(row.total, neighbours.total), row.name});
    }
    return rows.empty() ? "" : "\n" + table.Render();
  };
  return fmt::format("{}: total {}, self {}\n", Printable(function), FormatValue(neighbours.total, measure),
                     FormatValue(neighbours.self, measure)) +
         section("CALLER", neighbours.callers) + section("CALLEE", neighbours.callees);
}

}  // namespace profd::cli::commands
