#pragma once

#include <algorithm>
#include <random>
#include <utility>

#include "profd/base/clock.h"

namespace profd::sampler {

// The timer runs in stretches. In each it fires at one, two, three... periods after the stretch began.
struct Stretch {
  Duration period{};
  Duration length{};
  Duration weight{};  // the time that each of its samples stands for
};

// A timer of one fixed period meets periodic work at the same point every time. So each stretch has a period of its
// own, and ends a random part of a period after its last sample, which leaves the next in no phase with anything.
// It costs no further interrupts, and at the default rate the daemon wakes about as often in any case.
class SampleSchedule {
 public:
  explicit SampleSchedule(uint64_t seed) : random_(seed) {}

  Stretch Next(int frequency) {
    // A brief spell at a high rate needs many stretches. After ten seconds, one a second will do.
    if (std::exchange(frequency_, frequency) != frequency) taken_ = 0;
    const auto wanted = std::clamp<int64_t>(taken_ / kLeastStretches, frequency / kLeastStretches, frequency * 7 / 8);
    const double samples = std::max<double>(kLeastSamples, wanted);
    taken_ += static_cast<int64_t>(samples);
    const std::chrono::duration<double> weight(Uniform(1 - kSpread, 1 + kSpread) / frequency);
    const auto period = weight * samples / (samples + 0.5);  // the end of a stretch has no sample
    return {.period = std::chrono::round<Duration>(period),
            .length = std::chrono::round<Duration>(period * (samples + Uniform(0, 1))),
            .weight = std::chrono::round<Duration>(weight)};
  }

  // For work that we start ourselves, which would otherwise always begin just after the timer did.
  Duration HeadStart(Duration period) { return std::chrono::round<Duration>(period * Uniform(0, 1)); }

 private:
  static constexpr int kLeastSamples = 43;  // just under a second at 49 Hz, and so within the daemon's tick
  static constexpr int kLeastStretches = 10;
  static constexpr double kSpread = 0.1;

  double Uniform(double low, double high) { return std::uniform_real_distribution(low, high)(random_); }

  std::mt19937_64 random_;
  int frequency_ = 0;
  int64_t taken_ = 0;  // samples at that rate
};

}  // namespace profd::sampler
