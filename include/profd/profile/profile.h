#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "profd/base/clock.h"
#include "profd/profile/dictionary.h"
#include "profd/profile/events.h"
#include "profd/profile/sample.h"

namespace profd {

inline constexpr std::string_view kMicroseconds = "microseconds";

// What `--type cpu` shows, in pprof's terms: cpu/nanoseconds, or an event such as page_faults/count or samples/count.
struct Measure {
  std::string name = "cpu";
  std::string unit = std::string(kNanoseconds);
  bool IsTime() const { return unit == kNanoseconds || unit == kMicroseconds; }
  double Nanoseconds(int64_t value) const { return static_cast<double>(value) * (unit == kMicroseconds ? 1e3 : 1); }
  // The type of the samples that hold it.
  SampleType type() const { return *this == Measure{} ? SampleType::kCpu : SampleType::kEvent; }
  bool operator==(const Measure&) const = default;
};

// "1.25 s", "31.4 MiB" or "1,234", as the measure's unit asks.
std::string FormatValue(int64_t value, const Measure& measure);

struct ProfileInfo {
  Measure measure;
  int64_t period = 0;           // between samples, in the measure's unit
  TimeRange range;              // all zero if unknown
  Duration observed{};          // time spent collecting: divide by this, as the range has gaps and the clock can step
  Duration resolution{};        // the longest window that went in
  std::vector<TimeRange> gaps;  // where the daemon was paused or not running
  int cpus = 0;
  int64_t samples_lost = 0;
  Duration idle_hidden{};                            // waits of idle kernel threads that a selection left out
  std::array<int64_t, kSampleTypes.size()> grain{};  // by SampleType: lighter stacks were resampled; 0 if none
  bool ids_dropped = false;                          // some pids, tids and CPU numbers are gone
  // The rest is only in answers, and never in history.
  bool in_microseconds = false;  // samples, grains and threads' totals, whose sum has outgrown 63 bits of nanoseconds
  std::set<std::string> notes;   // what a reader must know, a sentence each

  // Of a value or a total that is time.
  Measure TimeMeasure(std::string name = "wall") const {
    return {std::move(name), std::string(in_microseconds ? kMicroseconds : kNanoseconds)};
  }
};

// Exact figures from the scheduler, not estimates from samples.
struct ThreadTotals {
  Duration cpu{};
  Duration kernel_cpu{};  // the part of `cpu` in kernel mode, by the kernel's own tick counts
  Duration runnable{};
  Duration blocked{};
  int64_t voluntary_switches = 0;
  int64_t involuntary_switches = 0;
  int64_t migrations = 0;
  std::map<std::string, int64_t> counters;  // the configured perf counters, by event name
  ThreadTotals& operator+=(const ThreadTotals& other);
  bool operator==(const ThreadTotals&) const = default;
};

struct ThreadRow {
  TaskId task{};
  ThreadTotals totals;
};

// Fully named samples, thread totals and events for a stretch of time. It refers to nothing outside itself.
class Profile {
 public:
  ProfileInfo info;
  Dictionary names;
  Events events;

  // Both add to an equal entry if there is one. Entries keep the order of their first addition.
  void Add(const SampleKey& key, Amount amount);
  void AddThread(TaskId task, const ThreadTotals& totals);
  void Reserve(size_t samples, size_t threads);

  // Adds all of a later profile, which has the same measure.
  void Merge(const Profile& other);
  // Call before adding the samples of a later stretch of time, whose gauges replace these.
  void ForgetGauges();

  // For changing them in place. Samples that end up with equal keys are joined by the next Add.
  std::vector<Sample>& EditSamples();
  std::vector<ThreadRow> TakeThreads();
  void ConvertToMicroseconds();

  std::span<const Sample> samples() const { return samples_; }
  // A thread that was renamed has a row for each name, the latest last.
  std::span<const ThreadRow> threads() const { return threads_; }
  size_t MemoryBytes() const;

 private:
  std::vector<Sample> samples_;
  std::vector<ThreadRow> threads_;
  bool has_gauges_ = false;
  bool edited_ = false;
  PositionIndex sample_index_;
  boost::unordered_flat_map<TaskId, uint32_t> thread_index_;
};

// Widens `into` to cover `other` as well.
void MergeInfo(ProfileInfo& into, const ProfileInfo& other);

}  // namespace profd
