#include "daemon/export/metrics/memory_metrics.h"

#include <algorithm>
#include <vector>

#include "daemon/export/metrics/named_counters.h"
#include "profd/base/text.h"
#include "profd/query/selection.h"

namespace profd::metrics {
namespace {

std::string UnitName(const Dictionary& names, StringId unit) {
  return ValidUtf8(unit == StringId::kEmpty ? kNoName : names[unit]);
}

void AddCapped(std::map<std::string, int64_t>& series, std::string name, int64_t value, size_t max_names) {
  if (!series.contains(name) && series.size() >= max_names) name = kOtherSeries;
  series[name] += value;
}

}  // namespace

void MemoryMetrics::Add(const Profile& slice, size_t max_names) {
  const Dictionary& names = slice.names;
  std::map<StringId, int64_t> by_unit;
  for (const auto& [key, amount] : slice.samples()) {
    if (key.type == SampleType::kMemory) by_unit[names[key.task].unit] += amount.value;
  }
  std::vector<std::pair<StringId, int64_t>> largest(by_unit.begin(), by_unit.end());
  std::ranges::stable_sort(largest, std::greater(), [](const auto& entry) { return entry.second; });
  bytes_.clear();
  for (const auto& [unit, bytes] : largest) AddCapped(bytes_, UnitName(names, unit), bytes, max_names);

  for (const Event& event : slice.events.list()) {
    if (event.kind != EventKind::kOomKill) continue;
    AddCapped(kills_, UnitName(names, names[slice.events.KeyOf(event).task].unit), 1, max_names);
  }
}

void MemoryMetrics::Write(Exposition& out) const {
  out.Gauge("unit_memory_bytes", "Resident anonymous and shared memory of each unit's processes, from the kernel.");
  for (const auto& [unit, bytes] : bytes_) out.Add(bytes, {{"unit", unit}});
  out.Counter("unit_oom_kills", "Processes that the OOM killer ended, by unit.");
  for (const auto& [unit, kills] : kills_) out.Add(kills, {{"unit", unit}});
}

}  // namespace profd::metrics
