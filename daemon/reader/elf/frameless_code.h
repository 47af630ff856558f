#pragma once

#include <optional>
#include <string_view>

#include "daemon/reader/elf/unwind_rule.h"

namespace profd::elf {

// The rule at `offset` in a piece of generated code, worked out from the instructions between there and its returns.
// Nothing unless they leave the frame pointer alone and agree about the stack and the return address.
std::optional<UnwindRule> RuleOfFramelessCode(std::string_view code, uint64_t offset);

}  // namespace profd::elf
