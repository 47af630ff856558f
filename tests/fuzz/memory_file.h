#pragma once

#include <sys/mman.h>

#include "profd/base/file.h"
#include "profd/base/unique_fd.h"
#include "tests/fuzz/target.h"

namespace profd::fuzz {

// For a parser that opens or maps its own input.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view bytes) {
    Require(WriteAll(fd(), "memfd", bytes).has_value(), "the input can be written");
  }

  int fd() const { return file_.get(); }
  std::string path() const { return fmt::format("/proc/self/fd/{}", fd()); }

 private:
  UniqueFd file_{memfd_create("input", 0)};
};

}  // namespace profd::fuzz
