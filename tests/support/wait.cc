#include "tests/support/wait.h"

#include <algorithm>
#include <thread>

namespace profd::test {

bool WaitUntil(const std::function<bool()>& condition, std::chrono::milliseconds timeout) {
  constexpr std::chrono::milliseconds kLongestPause{100};
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  for (std::chrono::milliseconds pause{2}; !condition(); pause = std::min(pause * 3 / 2, kLongestPause)) {
    if (std::chrono::steady_clock::now() >= deadline) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

}  // namespace profd::test
