#pragma once

#include <nlohmann/json.hpp>

#include "profd/base/clock.h"
#include "profd/base/text.h"

namespace profd {

// Names go in through Printable, as dump() refuses invalid UTF-8.
using Json = nlohmann::json;

inline double UnixMs(WallTime time) {
  return static_cast<double>(time.time_since_epoch() / std::chrono::microseconds(1)) / 1e3;
}

}  // namespace profd
