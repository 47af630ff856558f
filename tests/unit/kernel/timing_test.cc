#include "daemon/func/timing.h"

#include <gmock/gmock.h>

#include "daemon/func/overhead_budget.h"
#include "daemon/func/timing_report.h"

namespace profd {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

constexpr int64_t kMeasuredCalls = 100000;
constexpr int64_t kProbeCostNs = 10000;

func::FunctionMeasurement TimedAt(int64_t net_ns) {
  return {.function = {"parse", "loader", "uprobe"},
          .counts = {.calls = kMeasuredCalls,
                     .timed = kMeasuredCalls,
                     .net_ns = kMeasuredCalls * net_ns,
                     .overhead_ns = kMeasuredCalls * kProbeCostNs},
          .sample_weight = 50us,
          .sample_excess = Result<func::Estimate>(func::Estimate{})};
}

func::FunctionMeasurement Sampled(func::FunctionMeasurement measurement, int64_t true_ns) {
  ProbeCounts& counts = measurement.counts;
  counts.sampled_calls = counts.sampled_returns = kMeasuredCalls;
  counts.samples = counts.nested_samples = kMeasuredCalls * true_ns / measurement.sample_weight.count();
  return measurement;
}

std::string TextOf(const func::FunctionTiming& timing) { return func::TimingText({.functions = {timing}}); }

TEST(FuncTiming, ALongFunctionIsTimedByItsProbes) {
  const func::FunctionTiming timing = func::EstimateTiming(Sampled(TimedAt(200000), 190000));
  EXPECT_EQ(timing.mean_ns, 200000);
  EXPECT_EQ(timing.probe_cost_ns, kProbeCostNs);
  EXPECT_EQ(timing.samples, 0);
}

TEST(FuncTiming, AShortFunctionGetsItsMeanFromSamplesAndSaysSo) {
  const func::FunctionTiming timing = func::EstimateTiming(Sampled(TimedAt(900), 200));
  EXPECT_EQ(timing.mean_ns, 200);
  EXPECT_LT(timing.error_ns, 100);
  EXPECT_THAT(TextOf(timing), HasSubstr("the mean is from 400 samples"));
}

TEST(FuncTiming, WhatProbesAddToTheSamplesIsTakenOutAndWidensTheError) {
  func::FunctionMeasurement measurement = Sampled(TimedAt(900), 250);
  const func::FunctionTiming exact = func::EstimateTiming(measurement);
  measurement.sample_excess.emplace(func::Estimate{.mean_ns = 50, .error_ns = 20});
  EXPECT_EQ(func::EstimateTiming(measurement).mean_ns, 200);
  EXPECT_GT(func::EstimateTiming(measurement).error_ns, exact.error_ns);

  measurement.sample_excess.reset();
  EXPECT_EQ(func::EstimateTiming(measurement).samples, 0);
}

TEST(FuncTiming, SamplingDoesNotMakeALongFunctionSeemShort) {
  ProbeCounts counts = TimedAt(10 * kProbeCostNs).counts;
  counts.sampling_ns = counts.net_ns / 2;
  counts.overhead_ns += counts.sampling_ns;
  EXPECT_FALSE(func::TooShortForProbes(counts));
  EXPECT_TRUE(func::TooShortForProbes(TimedAt(kProbeCostNs).counts));
}

TEST(FuncTiming, WithoutSamplesAShortFunctionOnlyGetsABound) {
  EXPECT_THAT(TextOf(func::EstimateTiming(TimedAt(900))), HasSubstr("all that is known is that the mean is under"));
}

TEST(FuncTiming, SamplesAreNotTrustedWhenCallsLeaveUnseen) {
  func::FunctionMeasurement measurement = Sampled(TimedAt(900), 200);
  measurement.counts.sampled_returns /= 2;
  EXPECT_EQ(func::EstimateTiming(measurement).samples, 0);
}

TEST(FuncTiming, AProbeWhoseCostDriftedWidensTheError) {
  func::FunctionMeasurement drifted = TimedAt(200000);
  drifted.cost_drift = 0.5;
  EXPECT_EQ(func::EstimateTiming(drifted).error_ns - func::EstimateTiming(TimedAt(200000)).error_ns, kProbeCostNs);
}

TEST(FuncTiming, ACalibrationThatFailsIsReported) {
  func::FunctionMeasurement measurement = Sampled(TimedAt(900), 200);
  measurement.cost_drift = Fail("no probe");
  measurement.sample_excess.emplace(Fail("no timer"));
  const func::FunctionTiming timing = func::EstimateTiming(measurement);
  EXPECT_GT(timing.error_ns, kProbeCostNs);
  EXPECT_THAT(TextOf(timing), HasSubstr("the calibration after the run failed: no probe"));
  EXPECT_THAT(TextOf(timing), HasSubstr("samples could not be used to time it: no timer"));
}

TEST(FuncTiming, AFewStallsInTheProbesAreWithinTheErrorAndManySlowCallsAreNot) {
  const auto with_slow_calls = [](int64_t slow) {
    func::FunctionMeasurement measurement = TimedAt(8192 + slow * 8388608 / kMeasuredCalls);
    measurement.histogram.buckets[88] = kMeasuredCalls - slow;  // from 8,192 ns
    measurement.histogram.buckets[168] = slow;                  // from 8,388,608 ns
    measurement.counts.overhead_ns /= 10;
    return func::EstimateTiming(measurement);
  };
  EXPECT_GT(with_slow_calls(1).error_ns - with_slow_calls(0).error_ns, 80);
  EXPECT_LT(with_slow_calls(10000).error_ns, with_slow_calls(10000).mean_ns / 50);
}

TEST(FuncTiming, TheProbesNoiseIsNotShownAsTheFunctionsSpread) {
  func::FunctionMeasurement measurement = TimedAt(900);
  measurement.histogram.buckets[40] = 80;  // from 128 ns
  measurement.histogram.buckets[88] = 15;  // from 8,192 ns
  measurement.histogram.buckets[112] = 5;  // from 65,536 ns
  const func::FunctionTiming timing = func::EstimateTiming(measurement);
  EXPECT_EQ(timing.Percentile(50), std::nullopt);
  EXPECT_EQ(timing.Percentile(90), std::nullopt);
  EXPECT_NEAR(timing.Percentile(99).value(), 70000, 4500);
  const std::vector<func::DurationBucket> buckets = timing.Histogram();
  EXPECT_THAT(buckets.front(), testing::FieldsAre(0, 65536, 95));
  EXPECT_THAT(buckets.back(), testing::FieldsAre(65536, 131072, 5));
}

TEST(FuncOverhead, ProbesThatWouldTakeAWholeCpuAreHeldToTheLimit) {
  const MonoTime start;
  func::OverheadBudget budget(0.05, start);
  Duration spent{};
  for (Duration elapsed{}; elapsed < 100s; elapsed += 10ms) {
    if (budget.Allows(start + elapsed, spent)) spent += 10ms;
  }
  EXPECT_NEAR(Seconds(spent), 5, 0.1);
}

TEST(FuncOverhead, CheapProbesNeverBackOff) {
  const MonoTime start;
  func::OverheadBudget budget(0.05, start);
  for (Duration elapsed{}; elapsed < 10s; elapsed += 10ms) ASSERT_TRUE(budget.Allows(start + elapsed, elapsed / 25));
}

}  // namespace
}  // namespace profd
