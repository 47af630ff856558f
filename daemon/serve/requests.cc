#include "daemon/serve/requests.h"

#include <limits>

#include "profd/api/parameters.h"
#include "profd/api/profile_query.h"
#include "profd/base/units.h"

namespace profd::serve {
namespace {

constexpr Duration kShortestScrape = std::chrono::seconds(1);
constexpr Duration kLongestScrape = std::chrono::minutes(10);

Result<> RefuseOthers(const Parameters& rest, std::string_view expected) {
  if (rest.empty()) return {};
  return Fail("unknown parameter '{}': expected {}", rest.front().first, expected);
}

}  // namespace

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

}  // namespace profd::serve
