#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "daemon/reader/elf/function_match.h"

namespace profd::elf {

// A run of code in a file.
struct CodeRange {
  uint64_t address = 0;  // as linked
  uint64_t file_offset = 0;
  std::string_view code;
};

struct FunctionCode {
  CodeRange body;
  // What the compiler moved out of this function or a namesake: jumped to, never called, and able to return.
  std::vector<CodeRange> cold_parts;
  bool sized = true;  // otherwise the function ends somewhere in `body`, and anything may follow
};

// Finds the instructions to probe. A breakpoint in the middle of an instruction, or in data, would corrupt the program,
// so only code that is proved to be code gets one.
ProbePlan PlanProbes(const FunctionCode& function);

// Where a call to `entry` can leave the file's sight: the returns of its function and of all that this jumps to, as
// kProbeReturn, and their jumps through a pointer or to a stub that makes one, as kProbeTailCall.
std::vector<ProbePoint> FollowExits(uint64_t entry, const std::function<FunctionCode(uint64_t)>& code_from);

// The point for the instruction that `code` starts with, unless that is unsafe to probe.
std::optional<ProbePoint> PointAt(uint64_t file_offset, std::string_view code);

// Whether the function may run the instruction at `address` as its own.
bool Reaches(const FunctionCode& function, uint64_t address);

// What an ifunc's resolver may return, among other constants. Empty if it asks others through a pointer.
std::set<uint64_t> AddressesTakenBy(const FunctionCode& resolver);

}  // namespace profd::elf
