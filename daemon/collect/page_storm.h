#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "profd/abi/memory.h"
#include "profd/base/clock.h"

namespace profd::collect {

// Tells when a CPU does little but take pages and free them. Any hook on each allocation slows that by over 5%.
// Growth is no storm, however fast: it frees nothing.
class PageStorm {
 public:
  // True if `raging` has changed.
  bool Account(std::vector<AbiPageTraffic> cpus, Duration elapsed) {
    constexpr double kPagesPerSecond = 200'000;
    // It is taken to be over at a lower rate, and looked at afresh now and then: the page cache frees pages too.
    constexpr Duration kLongest = std::chrono::minutes(2);
    const bool was_raging = raging();
    uint64_t most = 0;
    for (size_t cpu = 0; cpu < before_.size(); ++cpu) {
      const uint64_t freed = cpus[cpu].freed - before_[cpu].freed;
      most = std::max<uint64_t>(
          most, was_raging ? 2 * freed : std::min<uint64_t>(freed, cpus[cpu].taken - before_[cpu].taken));
    }
    before_ = std::move(cpus);
    const bool goes_on = static_cast<double>(most) > kPagesPerSecond * Seconds(elapsed) && lasted_ < kLongest;
    lasted_ = goes_on ? lasted_ + elapsed : Duration();
    return raging() != was_raging;
  }
  bool raging() const { return lasted_ >= kPatience; }

 private:
  static constexpr Duration kPatience = std::chrono::seconds(6);

  std::vector<AbiPageTraffic> before_;
  Duration lasted_{};
};

}  // namespace profd::collect
