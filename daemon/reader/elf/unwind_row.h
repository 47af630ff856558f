#pragma once

#include <dwarf.h>

#include "daemon/reader/elf/bytes.h"
#include "daemon/reader/elf/unwind_rule.h"

namespace profd::elf {

struct UnwindRow {
  AddressRange range;
  UnwindRule rule;
};

inline RegisterRule SavedBelowCfa(uint8_t target, int32_t distance) {
  return {.target = target, .kind = RegisterRule::Kind::kAtCfaOffset, .offset = -distance};
}

// The caller's register that is restored from a column of call frame information.
constexpr uint8_t TargetOfColumn(uint8_t column) {
  return column == arch::kReturnColumn ? arch::kProgramCounter : column;
}

// The return address, where the call left it.
inline RegisterRule UnmovedReturnAddress() {
  if (arch::kCallPushes > 0) return SavedBelowCfa(arch::kProgramCounter, arch::kCallPushes);
  return {.target = arch::kProgramCounter, .kind = RegisterRule::Kind::kInRegister, .offset = arch::kReturnColumn};
}

// For code that has `depth` bytes on the stack, with what the call pushed, and has saved nothing.
inline UnwindRule RuleForDepth(int32_t depth) { return {.cfa_offset = depth, .registers = {UnmovedReturnAddress()}}; }

// In place of any other for the same register.
inline void SetRegisterRule(UnwindRule& rule, const RegisterRule& saved) {
  std::erase_if(rule.registers, [&](const RegisterRule& each) { return each.target == saved.target; });
  rule.registers.push_back(saved);
}

// For the code that a signal handler returns to.
inline UnwindRule SignalReturnRule() {
  UnwindRule rule{.kind = UnwindRule::Kind::kSignalFrame};
  for (uint8_t target = 0; target < arch::kRegisterCount; ++target) {
    const DwarfOp slot{DW_OP_bregx, arch::kStackPointer, arch::kSignalFrameOffsets[target]};
    if (target == arch::kStackPointer) rule.cfa_expression = {slot, {DW_OP_deref}};
    rule.registers.push_back({target, RegisterRule::Kind::kAtExpression, 0, {slot}});
  }
  return rule;
}

inline UnwindRule OutermostRule() { return {.kind = UnwindRule::Kind::kOutermost}; }

}  // namespace profd::elf
