#pragma once

#include <chrono>
#include <functional>

namespace profd::test {

// Long enough for a busy machine under emulation. Only a failing test waits it out.
inline constexpr std::chrono::seconds kPatience{60};

// Polls with a growing pause. False if the time runs out first.
[[nodiscard]] bool WaitUntil(const std::function<bool()>& condition, std::chrono::milliseconds timeout = kPatience);

}  // namespace profd::test
