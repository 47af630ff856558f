#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "profd/base/calendar.h"
#include "profd/profile/profile.h"

namespace profd {

// Names are anyone's bytes, and only ASCII is safe on every terminal.
inline std::string DumpJson(const nlohmann::json& json) {
  return json.dump(2, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace) + "\n";
}

inline int64_t Microseconds(Duration duration) {
  return std::chrono::round<std::chrono::microseconds>(duration).count();
}

inline nlohmann::json RangeJson(const TimeRange& range) {
  return {{"since", FormatRfc3339(range.start)}, {"until", FormatRfc3339(range.end)}};
}

inline nlohmann::json CoverageJson(const ProfileInfo& info) {
  nlohmann::json report = info.range == TimeRange{} ? nlohmann::json::object() : RangeJson(info.range);
  report["observed_us"] = Microseconds(info.observed);
  report["resolution_us"] = Microseconds(info.resolution);
  report["samples_lost"] = info.samples_lost;
  report["notes"] = info.notes;
  report["gaps"] = nlohmann::json::array();
  for (const TimeRange& gap : info.gaps) report["gaps"].push_back(RangeJson(gap));
  return report;
}

}  // namespace profd
