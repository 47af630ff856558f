#include "profd/query/diff.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include "profd/base/units.h"
#include "profd/query/gauges.h"
#include "profd/query/stack_edits.h"

namespace profd {
namespace {

// With hundreds of rows, two standard errors would pass a dozen by chance.
constexpr int64_t kNoiseErrors = 3;

bool IsUnitless(const Measure& measure) { return measure.name == "samples"; }

// What turns a value of one into a value of the other, or 0.
double UnitRatio(const Measure& from, const Measure& to) {
  if (from.name != to.name || !from.IsTime() || !to.IsTime()) return from == to ? 1 : 0;
  return from.Nanoseconds(1) / to.Nanoseconds(1);
}

}  // namespace

Result<Scaling> ScaleBaseline(const Top& before, const Top& after) {
  const double ratio = UnitRatio(before.measure, after.measure);
  if (ratio == 0 && !IsUnitless(before.measure) && !IsUnitless(after.measure)) {
    return Fail("the baseline measures {} and the other profile {}: compare two profiles of one kind",
                before.measure.name, after.measure.name);
  }
  if (ratio != 0 && IsGauge(after.measure)) return Scaling{1, "Each side is the memory held at that time."};
  const Duration old_length = before.info.observed;
  const Duration new_length = after.info.observed;
  if (ratio != 0 && old_length > Duration{} && new_length > Duration{}) {
    return Scaling{ratio * Seconds(new_length) / Seconds(old_length),
                   fmt::format("The baseline's {} are scaled to the {} of the other profile.",
                               FormatDuration(old_length), FormatDuration(new_length))};
  }
  if (before.total == 0 || after.total == 0) return Scaling{1, "One side is empty, so nothing is scaled."};
  return Scaling{static_cast<double>(after.total) / static_cast<double>(before.total),
                 "A file does not state its length or unit, so the baseline is scaled to the same total: the changes "
                 "are changes of share."};
}

Result<Scaling> NoScaling(const Top& before, const Top& after) {
  const double ratio = UnitRatio(before.measure, after.measure);
  if (ratio == 0) return Fail("the two differ in unit, so they can only be normalised");
  return Scaling{ratio, "The values are not scaled."};
}

int64_t Scaled(int64_t value, double factor) {
  return std::llround(std::min(static_cast<double>(value) * factor, 0x1p62));
}

std::vector<std::string> RebuiltFiles(const Top& before, const Top& after) {
  struct Builds {
    std::set<std::string_view> ids;
    std::set<const Top*> sides;
  };
  std::map<std::string_view, Builds> by_file;
  for (const Top* side : {&before, &after}) {
    for (const TopRow& row : side->rows) {
      const std::string_view file = FileOfOffset(row.name);
      if (file.empty()) continue;
      by_file[file].ids.insert(row.build_id);
      by_file[file].sides.insert(side);
    }
  }
  std::vector<std::string> files;
  for (const auto& [file, builds] : by_file) {
    if (builds.sides.size() == 2 && (builds.ids.size() > 1 || builds.ids.contains(""))) files.emplace_back(file);
  }
  return files;
}

std::string RebuiltNote(const std::vector<std::string>& files) {
  return fmt::format(
      "Unnamed code is compared as a whole for {}: offsets mean nothing unless the build is known to be the same.",
      fmt::join(files, ", "));
}

Result<Scaling> PrepareToCompare(Profile& before, Profile& after, const Selection& selection) {
  const Result<Top> old_top = ComputeTop(before, {}, selection);
  PROFD_TRY(old_top);
  const Result<Top> new_top = ComputeTop(after, {}, selection);
  PROFD_TRY(new_top);
  const std::vector<std::string> files = RebuiltFiles(*old_top, *new_top);
  for (Profile* side : {&before, &after}) MergeUnnamedCode(*side, files);
  Result<Scaling> scaling = ScaleBaseline(*old_top, *new_top);
  if (scaling && !files.empty()) scaling->explanation += " " + RebuiltNote(files);
  return scaling;
}

std::vector<DiffRow> ComputeDiff(const Top& before, const Top& after, GroupKey key, double factor) {
  // A short side may have no sample of a function, and so no error, where it would be expected to have less than one.
  // So the error is also worked out as if nothing had changed, from the samples of both sides together.
  const double ratio = UnitRatio(before.measure, after.measure);
  const double lengths = ratio > 0 && factor > 0 ? factor / ratio : 1;
  std::map<std::string_view, DiffRow> by_name;
  std::map<std::string_view, std::array<double, 2>> variances;
  for (const Top* side : {&before, &after}) {
    const double scale = side == &before ? factor : 1;
    for (const TopRow& row : side->rows) {
      DiffRow& both = by_name[row.name];
      (side == &before ? both.self_before : both.self_after) += Scaled(row.self, scale);
      (side == &before ? both.total_before : both.total_after) += Scaled(row.total, scale);
      both.samples += row.samples;
      variances[row.name][side == &before ? 0 : 1] += std::pow(static_cast<double>(row.error) * scale, 2);
    }
  }

  const auto changes = [&](const DiffRow& row) {
    const int64_t total = std::abs(row.total_after - row.total_before);
    return std::pair(key == By("module") ? total : std::abs(row.self_after - row.self_before), total);
  };
  std::vector<DiffRow> rows;
  for (auto& [name, row] : by_name) {
    row.name = name;
    const auto [earlier, later] = variances[name];
    row.error = Scaled(1, std::sqrt(std::max(earlier + later, earlier / lengths + later * lengths)));
    if (name == kNotSampledFrame) row.error = changes(row).first;  // it says nothing of any function
    row.within_noise = changes(row).first / kNoiseErrors <= row.error;
    rows.push_back(std::move(row));
  }
  std::ranges::stable_sort(rows, std::greater(),
                           [&](const DiffRow& row) { return std::pair(!row.within_noise, changes(row)); });
  return rows;
}

}  // namespace profd
