#include "tests/support/guest.h"

#include <cstdlib>

#include "tests/support/files.h"

namespace profd::test {

std::string GuestKernel() {
  const char* series = getenv("PROFD_GUEST");
  return series == nullptr ? "" : series;
}

std::string GuestModule(std::string_view name) {
  return BuildPath("tests/modules/" + GuestKernel() + "/" + std::string(name) + ".ko");
}

}  // namespace profd::test
