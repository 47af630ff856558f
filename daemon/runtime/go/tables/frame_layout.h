#pragma once

#include <vector>

#include "daemon/reader/elf/elf_file.h"
#include "daemon/reader/elf/unwind_rule.h"

namespace profd::runtime::go {

struct GoSave {
  uint64_t from = 0;  // the first address at which it has been made
  elf::RegisterRule rule;
};

// What a function saves in its frame, which has `size` bytes from the address `at` on. daemon/arch defines it.
std::vector<GoSave> SavesInFrame(const elf::ElfFile& file, uint64_t at, int32_t size);

}  // namespace profd::runtime::go
