#pragma once

#include <cerrno>
#include <string>
#include <system_error>

namespace profd::test {

// Passes a system call's result through. A failure is thrown, which fails the running test.
template <typename T>
T CheckCall(T result, const std::string& operation) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), operation);
  return result;
}

}  // namespace profd::test
