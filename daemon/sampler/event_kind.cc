#include "daemon/sampler/event_kind.h"

#include <fmt/ranges.h>
#include <linux/perf_event.h>

#include <algorithm>
#include <array>
#include <vector>

namespace profd::sampler {
namespace {

constexpr auto kEventKinds = std::to_array<EventKind>({
    {"cpu", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK},
    {"page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
    {"minor-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN},
    {"major-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ},
    {"context-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
    {"migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS},
    {"cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    {"instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
    {"cache-references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES},
    {"cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
    {"branches", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
    {"branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
});

// perf's other names for the same events.
constexpr auto kEventAliases = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"cpu-clock", "cpu"},
    {"faults", "page-faults"},
    {"cs", "context-switches"},
    {"cpu-migrations", "migrations"},
    {"cpu-cycles", "cycles"},
    {"branch-instructions", "branches"},
});

}  // namespace

bool EventKind::IsClock() const { return type == PERF_TYPE_SOFTWARE && config == PERF_COUNT_SW_CPU_CLOCK; }
bool EventKind::IsHardware() const { return type == PERF_TYPE_HARDWARE; }

Measure EventKind::measure() const {
  if (IsClock()) return {};
  std::string sample_type(name);
  std::ranges::replace(sample_type, '-', '_');
  return {sample_type, "count"};
}

Result<EventKind> FindEventKind(std::string_view name) {
  std::string wanted(name);
  std::ranges::replace(wanted, '_', '-');
  for (const auto& [alias, canonical] : kEventAliases) {
    if (wanted == alias) wanted = canonical;
  }
  std::vector<std::string_view> known;
  for (const EventKind& kind : kEventKinds) {
    if (kind.name == wanted) return kind;
    known.push_back(kind.name);
  }
  return Fail("there is no event named \"{}\"; the events are {}", name, fmt::join(known, ", "));
}

}  // namespace profd::sampler
