#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <string>
#include <vector>

#include "profd/base/clock.h"
#include "profd/query/full_name.h"

namespace profd::metrics {

inline constexpr std::string_view kOtherSeries = "other";

// Counts a window that is still open, whose stacks may yet divide its time otherwise, and never goes back.
class RevisedCounter {
 public:
  // `so_far` replaces what was given since the last call that settled.
  void Set(double so_far, bool settles) {
    seconds_ = std::max(seconds_, settled_ + so_far);
    if (settles) settled_ += so_far;
  }
  double seconds() const { return seconds_; }

 private:
  double settled_ = 0;  // nanoseconds of many blocked threads would overflow within days
  double seconds_ = 0;
};

// A few counters of seconds for each of a bounded number of names. The time of a name without a place goes to "other".
// A place is kept until its name has been absent for an hour, so nothing that is counted ever moves or shrinks.
class NamedCounters {
 public:
  static constexpr size_t kColumns = 5;
  struct Counters {
    std::array<RevisedCounter, kColumns> columns{};
    Duration last_seen{};
  };

  // Gathers one slice, with names from its dictionary. `on_cpu` time is what earns a place when few are left.
  void Add(const FullName& name, size_t column, Duration time, bool on_cpu);
  void EndSlice(const Dictionary& names, Duration observed, size_t max_names, bool settles = true);

  // The names are valid UTF-8.
  const std::map<std::string, Counters, std::less<>>& rows() const { return rows_; }
  size_t size() const { return rows_.size() - rows_.count(kOtherSeries); }

 private:
  struct Gathered {
    std::array<Duration, kColumns> time{};
    Duration cpu{};
  };
  Counters& PlaceFor(std::string name, bool busy, size_t max_names);
  void DropAbsent(size_t max_names);

  boost::unordered_flat_map<FullName, Gathered> slice_;
  std::map<std::string, Counters, std::less<>> rows_;
  Duration observed_{};
};

}  // namespace profd::metrics
