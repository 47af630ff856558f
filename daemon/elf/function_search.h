#pragma once

#include <string>

#include "daemon/elf/function_match.h"
#include "daemon/elf/name_table.h"

namespace profd {

// A name such as "operator[]" matches itself too.
bool MatchesGlob(const std::string& glob, const std::string& name);

// Tells of inlining only for Go, whose tables show it.
FunctionMatches SearchFunctions(const ElfFile& file, NameTable& names, const std::string& glob);

}  // namespace profd
