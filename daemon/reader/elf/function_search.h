#pragma once

#include <string>

#include "daemon/reader/elf/function_match.h"
#include "daemon/reader/elf/name_table.h"

namespace profd::elf {

// A name such as "operator[]" matches itself too. "@(A|B)" matches what A or B does, as in ksh.
bool MatchesGlob(const std::string& glob, const std::string& name);

// Tells of inlining only where a runtime's own tables show it.
FunctionMatches SearchFunctions(const ElfFile& file, NameTable& names, const std::string& glob);

// One function with one point, or none if that instruction is unsafe to probe.
FunctionMatches PointAtOffset(const ElfFile& file, uint64_t file_offset);

// One function whose points are the exits of a call to this place, as FollowExits finds them; or none.
FunctionMatches ExitsFrom(const ElfFile& file, NameTable& names, uint64_t file_offset);

}  // namespace profd::elf
