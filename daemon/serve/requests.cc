#include "daemon/serve/requests.h"

#include <nlohmann/json.hpp>

#include "profd/api/profile_query.h"
#include "profd/base/calendar.h"
#include "profd/base/units.h"

namespace profd::serve {
namespace {

constexpr Duration kShortestScrape = std::chrono::seconds(1);
constexpr Duration kLongestScrape = std::chrono::minutes(10);
constexpr int kMostTimelinePoints = 2000;

Result<int> TakeNumber(Parameters& parameters, std::string_view name, std::string_view fallback, int least, int most) {
  const std::string text = TakeParameter(parameters, name).value_or(std::string(fallback));
  const std::optional<int> number = ParseDecimal<int>(text);
  if (number && *number >= least && *number <= most) return *number;
  return Fail("{}: expected a whole number from {} to {}, not '{}'", name, least, most, text);
}

Result<WallTime> TakeTime(Parameters& parameters, std::string_view name, WallTime fallback, WallTime now) {
  const std::optional<std::string> text = TakeParameter(parameters, name);
  if (!text || text == "start") return fallback;
  return ParseTime(*text, now);
}

Result<> RefuseOthers(const Parameters& rest, std::string_view expected) {
  if (rest.empty()) return {};
  return Fail("unknown parameter '{}': expected {}", rest.front().first, expected);
}

}  // namespace

std::optional<std::string> TakeParameter(Parameters& parameters, std::string_view name) {
  std::optional<std::string> taken;
  std::erase_if(parameters, [&](const auto& parameter) {
    if (parameter.first == name) taken = parameter.second;
    return parameter.first == name;
  });
  return taken;
}

Result<collect::Burst> ParseBurst(Parameters parameters) {
  constexpr int kLargest = std::numeric_limits<int>::max();
  const Result<int> frequency = TakeNumber(parameters, "frequency", "", 1, kLargest);
  PROFD_TRY(frequency);
  const Result<Duration> duration = ParseSeconds(TakeParameter(parameters, "duration").value_or(""));
  if (!duration) return Fail("duration: {}", duration.error().message);
  const Result<int> pid = TakeNumber(parameters, "pid", "0", 0, kLargest);
  PROFD_TRY(pid);
  collect::Burst burst{.frequency = *frequency, .duration = *duration, .scope = {.pid = *pid}};
  if (const std::string cgroup = TakeParameter(parameters, "cgroup").value_or(""); !cgroup.empty()) {
    burst.scope.cgroups = {CgroupPath(cgroup)};
  }
  PROFD_TRY(RefuseOthers(parameters, "frequency, duration, pid or cgroup"));
  return burst;
}

Result<ScrapeRequest> ParseScrape(Parameters parameters, TypeChoice type) {
  const std::string seconds = TakeParameter(parameters, "seconds").value_or(type == TypeChoice::kMemory ? "1" : "30");
  const Result<Duration> length = ParseSeconds(seconds);
  if (!length || *length < kShortestScrape || *length > kLongestScrape) {
    return Fail("seconds: expected a number from 1 to {}, not '{}'", Seconds(kLongestScrape), seconds);
  }
  ScrapeRequest request{.selection = {.type = type}, .length = *length};
  for (const auto& [name, value] : parameters) PROFD_TRY(SetSelector(request.selection, name, value));
  return request;
}

Result<TimelineRequest> ParseTimeline(Parameters parameters, WallTime now) {
  const Result<WallTime> since = TakeTime(parameters, "since", WallTime(), now);
  PROFD_TRY(since);
  const Result<WallTime> until = TakeTime(parameters, "until", now, now);
  PROFD_TRY(until);
  const Result<int> points = TakeNumber(parameters, "points", "300", 1, kMostTimelinePoints);
  PROFD_TRY(points);
  PROFD_TRY(RefuseOthers(parameters, "since, until or points"));
  return TimelineRequest{.range = {*since, *until}, .points = static_cast<size_t>(*points)};
}

std::string TimelineToJson(std::span<const store::Activity> points, int cpus) {
  const auto ms = [](WallTime time) { return time.time_since_epoch() / std::chrono::milliseconds(1); };
  const auto us = [](Duration time) { return time / std::chrono::microseconds(1); };
  nlohmann::json timeline = {{"cpus", cpus}, {"points", nlohmann::json::array()}};
  for (const store::Activity& point : points) {
    timeline["points"].push_back({{"start_ms", ms(point.range.start)},
                                  {"end_ms", ms(point.range.end)},
                                  {"observed_us", us(point.observed)},
                                  {"cpu_us", us(point.user + point.kernel + point.kthread)},
                                  {"kernel_us", us(point.kernel + point.kthread)},
                                  {"kthread_us", us(point.kthread)},
                                  {"runnable_us", us(point.runnable)}});
  }
  return timeline.dump() + "\n";
}

}  // namespace profd::serve
