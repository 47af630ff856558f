#pragma once

#include <fmt/format.h>

#include <cerrno>
#include <string>
#include <string_view>
#include <tl/expected.hpp>
#include <utility>

namespace profd {

struct Error {
  std::string message;  // for a person: names the cause and, where there is one, the fix
  int code = 0;         // errno, or 0
};

template <typename T = void>
class [[nodiscard]] Result : public tl::expected<T, Error> {
 public:
  using tl::expected<T, Error>::expected;
};

using Failure = tl::unexpected<Error>;

template <typename... Args>
Failure Fail(fmt::format_string<Args...> format, Args&&... args) {
  return Failure(Error{fmt::format(format, std::forward<Args>(args)...)});
}

// For a failure that callers tell apart by its code.
template <typename... Args>
Failure FailWith(int code, fmt::format_string<Args...> format, Args&&... args) {
  return Failure(Error{fmt::format(format, std::forward<Args>(args)...), code});
}

// "OPERATION: No such file or directory"
Failure FailErrno(std::string_view operation, int code = errno);

// Leaves `target` as it is if there is no value.
template <typename Target, typename T>
Result<> Assign(Target& target, Result<T> value) {
  if (!value) return Failure(std::move(value.error()));
  target = std::move(*value);
  return {};
}

}  // namespace profd

// Returns the error of a failed Result to the caller.
#define PROFD_TRY(result)                              \
  do {                                                 \
    if (auto&& profd_tried = (result); !profd_tried) { \
      return ::profd::Failure(profd_tried.error());    \
    }                                                  \
  } while (false)
