#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "profd/base/clock.h"

namespace profd {

// Names are anyone's bytes, and only ASCII is safe on every terminal.
inline std::string DumpJson(const nlohmann::json& json) {
  return json.dump(2, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace) + "\n";
}

inline int64_t Microseconds(Duration duration) {
  return std::chrono::round<std::chrono::microseconds>(duration).count();
}

}  // namespace profd
