#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "daemon/binary/binaries.h"
#include "daemon/elf/function_match.h"

namespace profd {

// The functions of each file whose short name, symbol or alias matches `glob`. Blocks while a reader of its own works.
// A file with pid 0 is taken by its path alone.
std::vector<Result<FunctionMatches>> FindFunctions(const BinaryOptions& options, std::span<const MappedFile> files,
                                                   std::string_view glob);

}  // namespace profd
