#include "lib/why/service.h"

#include "profd/base/units.h"

namespace profd::why {

Share ShareOf(const Service& service, const std::function<bool(const SampleKey&)>& wanted) {
  Share share;
  for (const Sample& sample : service.samples) {
    if (!wanted(sample.key)) continue;
    share.samples.push_back(sample);
    share.time += Duration(sample.amount.value);
  }
  return share;
}

// A disk or a peer is expected to take a while now and then.
bool IsAlarming(const Stall& stall) {
  using std::chrono::milliseconds;
  const bool is_io = stall.reason == WaitReason::kDisk || stall.reason == WaitReason::kNetwork;
  return stall.length >= milliseconds(is_io ? 250 : 100);
}

const Stall* WorstStall(const Service& service, const std::function<bool(const Stall&)>& wanted) {
  const auto worst =
      std::ranges::find_if(service.stalls, [&](const Stall* stall) { return wanted(*stall) && IsAlarming(*stall); });
  return worst == service.stalls.end() ? nullptr : *worst;
}

NextStep StepFor(const Service& service, std::string command, const Parameters& options) {
  NextStep step{std::move(command), service.selector};
  step.options.insert(step.options.end(), options.begin(), options.end());
  return step;
}

double Ratio(Duration part, Duration whole) { return whole > Duration() ? Seconds(part) / Seconds(whole) : 0; }

std::string DescribeTime(Duration time, const Service& service) {
  const double threads = Ratio(time, service.life);
  return fmt::format("{} ({})", FormatDuration(time),
                     threads < 1 ? fmt::format("{:.0f}% of the time", 100 * threads)
                                 : fmt::format("{:.1f} threads on average", threads));
}

}  // namespace profd::why
