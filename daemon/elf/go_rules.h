#pragma once

#include <vector>

#include "daemon/elf/go_table.h"
#include "daemon/elf/unwind_row.h"

namespace profd {

// The rows of a Go function, from `address` on if it has very many. None for C code that Go's linker lists.
std::vector<UnwindRow> GoRows(const ElfFile& file, const GoTable& table, const GoFunction& function, uint64_t address);

}  // namespace profd
