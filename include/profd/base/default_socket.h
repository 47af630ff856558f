#pragma once

#include <string_view>

namespace profd {

// Where the daemon listens and profctl connects, unless they are told otherwise.
inline constexpr std::string_view kDefaultSocket = "/run/profd/profd.sock";

}  // namespace profd
