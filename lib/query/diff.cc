#include "profd/query/diff.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "profd/base/units.h"

namespace profd {
namespace {

bool IsUnitless(const Measure& measure) { return measure.name == "samples"; }

}  // namespace

Result<Scaling> ScaleBaseline(const Profile& before, const Profile& after, TypeChoice type) {
  const auto old_measure = MeasureOf(before.info, type);
  PROFD_TRY(old_measure);
  const auto new_measure = MeasureOf(after.info, type);
  PROFD_TRY(new_measure);
  const bool alike = *old_measure == *new_measure;
  if (!alike && !IsUnitless(*old_measure) && !IsUnitless(*new_measure)) {
    return Fail("the baseline measures {} and the other profile {}: compare two profiles of one kind",
                old_measure->name, new_measure->name);
  }

  const Duration old_length = before.info.observed;
  const Duration new_length = after.info.observed;
  if (alike && old_length > Duration{} && new_length > Duration{}) {
    return Scaling{Seconds(new_length) / Seconds(old_length),
                   fmt::format("The baseline's {} are scaled to the {} of the other profile.",
                               FormatDuration(old_length), FormatDuration(new_length))};
  }
  const auto old_total = static_cast<double>(TotalValue(before));
  const auto new_total = static_cast<double>(TotalValue(after));
  if (old_total == 0 || new_total == 0) return Scaling{1, "One side is empty, so nothing is scaled."};
  return Scaling{new_total / old_total,
                 "A file does not state its length or unit, so the baseline is scaled to the same total: the changes "
                 "are changes of share."};
}

int64_t Scaled(int64_t value, double factor) {
  return std::llround(std::min(static_cast<double>(value) * factor, 0x1p62));
}

std::vector<DiffRow> ComputeDiff(const Profile& before, const Profile& after, GroupKey key, double factor) {
  std::map<std::string, DiffRow> by_name;
  for (const TopRow& row : ComputeTop(before, key, IdleWaits::kRankAlike).rows) {
    by_name[row.name] = {.self_before = Scaled(row.self, factor), .total_before = Scaled(row.total, factor)};
  }
  for (const TopRow& row : ComputeTop(after, key, IdleWaits::kRankAlike).rows) {
    DiffRow& both = by_name[row.name];
    both.self_after = row.self;
    both.total_after = row.total;
  }

  std::vector<DiffRow> rows;
  for (auto& [name, row] : by_name) {
    row.name = name;
    rows.push_back(std::move(row));
  }
  std::ranges::stable_sort(rows, std::greater(), [](const DiffRow& row) {
    return std::pair(std::abs(row.self_after - row.self_before), std::abs(row.total_after - row.total_before));
  });
  return rows;
}

}  // namespace profd
