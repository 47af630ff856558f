#include "daemon/export/metrics/named_counters.h"

#include <algorithm>

#include "profd/base/text.h"
#include "profd/query/selection.h"

namespace profd::metrics {
namespace {

constexpr Duration kAbsence = std::chrono::hours(1);
// The last quarter of the places is for names that use 1% of a CPU, so that a storm of names locks out none of those.
constexpr size_t kReservedDivisor = 4;
constexpr int kBusyDivisor = 100;
constexpr Duration kBusyAtLeast = std::chrono::milliseconds(20);

}  // namespace

void NamedCounters::Add(const FullName& name, size_t column, Duration time, bool on_cpu) {
  if (time <= Duration::zero()) return;
  Gathered& gathered = slice_[name];
  gathered.time[column] += time;
  if (on_cpu) gathered.cpu += time;
}

void NamedCounters::EndSlice(const Dictionary& names, Duration observed, size_t max_names, bool settles) {
  if (settles) observed_ += observed;
  std::map<Counters*, std::array<double, kColumns>> so_far;
  std::vector<std::pair<FullName, Gathered>> busiest_first(slice_.begin(), slice_.end());
  slice_ = decltype(slice_)();
  std::ranges::sort(busiest_first, std::greater(), [](const auto& entry) { return entry.second.cpu; });
  for (const auto& [id, gathered] : busiest_first) {
    const bool busy = gathered.cpu >= std::max(observed / kBusyDivisor, kBusyAtLeast);
    Counters& counters =
        PlaceFor(id == FullName{} ? std::string(kNoName) : ValidUtf8(Spell(names, id)), busy, max_names);
    for (size_t column = 0; column < kColumns; ++column) so_far[&counters][column] += Seconds(gathered.time[column]);
    counters.last_seen = observed_;
  }
  for (const auto& [counters, seconds] : so_far) {
    for (size_t column = 0; column < kColumns; ++column) counters->columns[column].Set(seconds[column], settles);
  }
  DropAbsent(max_names);
}

NamedCounters::Counters& NamedCounters::PlaceFor(std::string name, bool busy, size_t max_names) {
  const size_t places = busy ? max_names : max_names - max_names / kReservedDivisor;
  if (!rows_.contains(name) && size() >= places) name = kOtherSeries;
  return rows_[name];
}

// Only when places are short, as a series that came back would start again from zero.
void NamedCounters::DropAbsent(size_t max_names) {
  const auto staleness = [&](const auto& row) {
    return row.first == kOtherSeries ? Duration::min() : observed_ - row.second.last_seen;
  };
  if (size() >= max_names - max_names / kReservedDivisor) {
    std::erase_if(rows_, [&](const auto& row) { return staleness(row) >= kAbsence; });
  }
  while (size() > max_names) rows_.erase(std::ranges::max_element(rows_, {}, staleness));  // the cap was lowered
}

}  // namespace profd::metrics
