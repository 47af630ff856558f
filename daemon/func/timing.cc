#include "daemon/func/timing.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "profd/base/units.h"

namespace profd::func {
namespace {

// A probe is calibrated in a tight loop, and costs more or less than that amid other code.
constexpr double kProbeCostUncertainty = 0.25;
// Two calibrations differ by about one standard error, and the cost during the run need not lie between them.
constexpr double kDriftMargin = 2;
// Code that follows a trap runs with colder caches and predictors than it otherwise would.
constexpr double kSampledUncertainty = 0.10;
constexpr double kSampledFloorNs = 15;
// The excess is measured on a loop, and other code has more or less of it.
constexpr double kExcessUncertainty = 0.5;
constexpr double kStandardErrors = 3;
// A call that never came back leaves its thread looking as if it were still inside.
constexpr double kLeastSampledReturns = 0.98;
// An interrupt or a hypervisor holds a CPU up for no longer than this, and the probes for no longer than they run.
constexpr int64_t kLongestStallNs = 50'000'000;
constexpr size_t kMainCallers = 10;

template <typename A, typename B>
double Ratio(A amount, B count) {
  return count == 0 ? 0 : static_cast<double>(amount) / static_cast<double>(count);
}

int64_t BucketStart(int bucket) {
  constexpr int kPerDoubling = 1 << kProbeBucketBits;
  if (bucket < kPerDoubling) return bucket;
  return int64_t{kPerDoubling + bucket % kPerDoubling} << (bucket / kPerDoubling - 1);
}

Estimate FromProbes(const FunctionMeasurement& measured) {
  const ProbeCounts& counts = measured.counts;
  const double drift = measured.cost_drift ? kDriftMargin * *measured.cost_drift : 1;
  return {
      std::max(0.0, Ratio(counts.net_ns, counts.timed)),
      Ratio(counts.overhead_ns, counts.timed) * (kProbeCostUncertainty + drift) + Ratio(counts.doubt_ns, counts.timed)};
}

// A stall that falls in a probe looks like a slow call, and a few are enough to double the mean of a short function.
// Of the calls that stand out, the probes' share of a typical call may be such stalls.
double StallError(const FunctionMeasurement& measured) {
  const ProbeCounts& counts = measured.counts;
  const double probes = Ratio(counts.overhead_ns, counts.timed);
  int median = 0;
  for (uint64_t below = 0; median < kProbeBuckets - 1; ++median) {
    below += measured.histogram.buckets[median];
    if (below * 2 >= counts.timed) break;
  }
  const double typical = probes + static_cast<double>(BucketStart(median));
  double sum = 0;
  double squares = 0;
  for (int bucket = median; BucketStart(bucket) < kLongestStallNs; ++bucket) {
    const auto ns = static_cast<double>(BucketStart(bucket + 1));
    const double total = ns > 2 * typical ? ns * static_cast<double>(measured.histogram.buckets[bucket]) : 0;
    sum += total;
    squares += total * ns;
  }
  const double share = Ratio(probes, typical);
  const double expected = std::min(share * sum, static_cast<double>(counts.overhead_ns));
  return Ratio(std::min(sum, expected + kStandardErrors * std::sqrt(share * squares)), counts.timed);
}

double MeanDepth(const ProbeCounts& counts) { return std::max(1.0, Ratio(counts.nested_samples, counts.samples)); }

std::optional<Estimate> FromSamples(const FunctionMeasurement& measured) {
  const ProbeCounts& counts = measured.counts;
  if (!measured.sample_excess || !*measured.sample_excess) return std::nullopt;
  if (Ratio(counts.sampled_returns, counts.sampled_calls) < kLeastSampledReturns) return std::nullopt;
  const Estimate& per_call = **measured.sample_excess;
  const Estimate sampled = SampledTime(counts, measured.sample_weight);
  const double excess = MeanDepth(counts) * std::max(0.0, per_call.mean_ns);
  const double doubtful = Ratio(measured.sample_weight.count() * counts.doubtful_samples, counts.sampled_calls) / 2;
  const double running = std::max(0.0, sampled.mean_ns + doubtful - excess);
  // The hypot of two would tie portable programs to glibc 2.35.
  const double chance = std::hypot(sampled.error_ns, MeanDepth(counts) * per_call.error_ns, 0.0);
  const double unsure =
      doubtful + Ratio(std::abs(counts.lost_ns), counts.sampled_calls) + Ratio(counts.doubt_ns, counts.timed);
  return Estimate{
      running + std::max(0.0, Ratio(counts.slept_ns, counts.sampled_calls)),
      std::hypot(chance, running * kSampledUncertainty, excess * kExcessUncertainty) + unsure + kSampledFloorNs};
}

std::vector<std::pair<std::string, int64_t>> MainCallers(const std::map<std::string, int64_t>& callers) {
  std::vector<std::pair<std::string, int64_t>> sorted(callers.begin(), callers.end());
  std::ranges::stable_sort(sorted, std::greater(), &std::pair<std::string, int64_t>::second);
  sorted.resize(std::min(sorted.size(), kMainCallers));
  return sorted;
}

std::vector<std::string> NotesOnTrust(const FunctionMeasurement& measured, const Estimate& best, bool by_probes) {
  const ProbeCounts& counts = measured.counts;
  std::vector<std::string> notes;
  if (!measured.cost_drift) {
    notes.push_back("the error is wider, as the calibration after the run failed: " +
                    measured.cost_drift.error().message);
  }
  if (measured.sample_excess && !*measured.sample_excess) {
    notes.push_back("samples could not be used to time it: " + measured.sample_excess->error().message);
  }
  if (counts.moved > 0) {
    notes.push_back(fmt::format("{} calls ended on another thread, so their time includes any wait for a CPU",
                                FormatCount(static_cast<int64_t>(counts.moved))));
  }
  const double noticeable = std::max(best.error_ns / 2, best.mean_ns / 10);
  if (by_probes && StallError(measured) > noticeable) {
    notes.emplace_back("most of the error is for a few slow calls: an interrupt during a probe would look the same");
  }
  if (Ratio(counts.doubt_ns, counts.timed) > noticeable) {
    notes.emplace_back(
        "most of the error is for delays that may have fallen within the calls: probes on other stacks, or a new "
        "process being given its probes");
  }
  return notes;
}

}  // namespace

int64_t FunctionTiming::NoiseAt(int percent) const {
  // One hit in ten can take twice as long as is usual, and one in a hundred meets an interrupt as well.
  constexpr int64_t kNoiseAt90 = 8;
  constexpr int64_t kNoiseAt99 = 16;
  if (percent <= 50) return resolution_ns;
  return resolution_ns * (percent <= 90 ? kNoiseAt90 : kNoiseAt99);
}

std::optional<int64_t> FunctionTiming::Percentile(int percent) const {
  const double rank = Ratio(std::reduce(std::begin(durations.buckets), std::end(durations.buckets)) * percent, 100);
  double below = 0;
  for (int bucket = 0; bucket < kProbeBuckets; ++bucket) {
    const auto here = static_cast<double>(durations.buckets[bucket]);
    if (here > 0 && below + here >= rank) {
      const auto width = static_cast<double>(BucketStart(bucket + 1) - BucketStart(bucket));
      const int64_t value = BucketStart(bucket) + std::llround(width * (rank - below) / here);
      return value < NoiseAt(percent) ? std::nullopt : std::optional(value);
    }
    below += here;
  }
  return std::nullopt;
}

std::vector<DurationBucket> FunctionTiming::Histogram() const {
  // If most calls are too short to time, the spread is the probes' and not the function's.
  const int64_t noise = NoiseAt(Percentile(50) ? 50 : 99);
  const auto first_end = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(noise)));
  std::vector<DurationBucket> buckets;
  for (int bucket = 0; bucket < kProbeBuckets; ++bucket) {
    if (durations.buckets[bucket] == 0) continue;
    const int64_t start = BucketStart(bucket);
    if (buckets.empty()) {
      const auto from = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(start)));
      buckets.push_back(start < first_end ? DurationBucket{0, first_end} : DurationBucket{from, 2 * from});
    }
    while (start >= buckets.back().to_ns) buckets.push_back({buckets.back().to_ns, 2 * buckets.back().to_ns});
    buckets.back().calls += static_cast<int64_t>(durations.buckets[bucket]);
  }
  return buckets;
}

bool TooShortForProbes(const ProbeCounts& counts) {
  // Without what samples cost, or sampling would be its own reason to go on.
  return counts.timed > 0 && counts.net_ns < 2 * static_cast<int64_t>(counts.overhead_ns - counts.sampling_ns);
}

Estimate SampledTime(const ProbeCounts& counts, Duration sample_weight) {
  const double per_sample = Ratio(sample_weight.count(), counts.sampled_calls);
  return {per_sample * static_cast<double>(counts.nested_samples),
          kStandardErrors * per_sample * MeanDepth(counts) * std::sqrt(static_cast<double>(counts.samples + 1))};
}

FunctionTiming EstimateTiming(const FunctionMeasurement& measurement) {
  const ProbeCounts& counts = measurement.counts;
  if (counts.unpaired > 0) {
    return {.function = measurement.function,
            .calls = static_cast<int64_t>(counts.calls),
            .unpaired = true,
            .callers = MainCallers(measurement.callers)};
  }
  const Estimate typical = FromProbes(measurement);
  const Estimate probed{typical.mean_ns, typical.error_ns + StallError(measurement)};
  const std::optional<Estimate> sampled = FromSamples(measurement);
  const bool by_samples = sampled && counts.samples > 0 && sampled->error_ns < probed.error_ns;
  const Estimate best = by_samples ? *sampled : probed;
  return {.function = measurement.function,
          .calls = static_cast<int64_t>(counts.calls),
          .timed = static_cast<int64_t>(counts.timed),
          .missed = measurement.missed,
          .samples = by_samples ? static_cast<int64_t>(counts.samples) : 0,
          .mean_ns = best.mean_ns,
          .error_ns = best.error_ns,
          .probe_cost_ns = Ratio(counts.overhead_ns, counts.timed),
          .runnable_ns = Ratio(counts.runnable_ns, counts.timed),
          // Where samples show that the probes' mean is further off than was thought, so is every call.
          .resolution_ns = std::llround(std::max(typical.error_ns, 2 * std::abs(probed.mean_ns - best.mean_ns))),
          .durations = measurement.histogram,
          .callers = MainCallers(measurement.callers),
          .notes = NotesOnTrust(measurement, best, !by_samples)};
}

FunctionTiming CombineTimings(std::span<const FunctionTiming> timings, std::string name) {
  if (timings.size() == 1) return timings.front();
  FunctionTiming all{.function = {.name = std::move(name)}};
  std::map<std::string, int64_t> callers;
  for (const FunctionTiming& one : timings) all.timed += one.timed;
  for (const FunctionTiming& one : timings) {
    const double weight = Ratio(one.timed, all.timed);
    all.calls += one.calls;
    all.missed += one.missed;
    all.samples += one.samples;
    all.mean_ns += weight * one.mean_ns;
    all.error_ns += weight * one.error_ns;
    all.probe_cost_ns += weight * one.probe_cost_ns;
    all.runnable_ns += weight * one.runnable_ns;
    all.resolution_ns = std::max(all.resolution_ns, one.resolution_ns);
    for (int bucket = 0; bucket < kProbeBuckets; ++bucket) {
      all.durations.buckets[bucket] += one.durations.buckets[bucket];
    }
    for (const auto& [caller, calls] : one.callers) callers[caller] += calls;
  }
  all.callers = MainCallers(callers);
  return all;
}

}  // namespace profd::func
