#include "profd/base/result.h"

#include <system_error>

namespace profd {

Failure FailErrno(std::string_view operation, int code) {
  return FailWith(code, "{}: {}", operation, std::generic_category().message(code));
}

}  // namespace profd
