#include "daemon/unwind/plain_step.h"

#include <utility>

#include "daemon/unwind/stepper.h"

namespace profd::unwind {

PlainStep PlainStep::Of(const elf::UnwindRule* rule) {
  if (rule == nullptr) return {};
  if (rule->kind == elf::UnwindRule::Kind::kOutermost) return {.kind = Kind::kOutermost};
  if (rule->kind != elf::UnwindRule::Kind::kNormal && rule->kind != elf::UnwindRule::Kind::kManaged) return {};
  if (rule->cfa_register != arch::kStackPointer && rule->cfa_register != arch::kFramePointer) return {};
  if (!rule->cfa_expression.empty() || rule->cfa_offset < 0) return {};
  PlainStep step{.cfa_offset = static_cast<uint32_t>(rule->cfa_offset)};
  for (const elf::RegisterRule& saved : rule->registers) {
    // Zero, which no plain step has, unless the register is on the stack.
    const int64_t depth = saved.kind == elf::RegisterRule::Kind::kAtCfaOffset ? -int64_t{saved.offset} : 0;
    if (saved.target == arch::kStackPointer) return {};
    if (saved.target == arch::kFramePointer) {
      if (std::cmp_less(depth, kWordSize) || depth > UINT16_MAX) return {};
      step.frame_pointer_depth = depth;
    } else if (saved.target == arch::kProgramCounter) {
      if (saved.kind == elf::RegisterRule::Kind::kUndefined) return {.kind = Kind::kOutermost};
      const bool unmoved = saved.kind == elf::RegisterRule::Kind::kInRegister && saved.offset == arch::kReturnColumn;
      if (arch::kHasLinkRegister && unmoved && !SavesFramePointer(*rule) && rule->cfa_register == arch::kStackPointer)
        return {.kind = Kind::kInLinkRegister, .cfa_offset = step.cfa_offset};
      if (depth <= 0 || std::cmp_not_equal(depth, step.return_address_depth())) return {};
      step.kind = rule->cfa_register == arch::kStackPointer ? Kind::kFromStackPointer : Kind::kFromFramePointer;
    }
  }
  return step;
}

}  // namespace profd::unwind
