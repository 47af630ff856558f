#include "daemon/unwind/plain_step.h"

#include <utility>

namespace profd {

PlainStep PlainStep::Of(const UnwindRule* rule) {
  if (rule == nullptr) return {};
  if (rule->kind == UnwindRule::Kind::kOutermost) return {.kind = Kind::kOutermost};
  if (rule->kind != UnwindRule::Kind::kNormal && rule->kind != UnwindRule::Kind::kGo) return {};
  if (rule->cfa_register != kStackPointer && rule->cfa_register != kFramePointer) return {};
  if (!rule->cfa_expression.empty() || rule->cfa_offset < 0) return {};
  PlainStep step{.cfa_offset = static_cast<uint32_t>(rule->cfa_offset)};
  for (const RegisterRule& saved : rule->registers) {
    // Zero, which no plain step has, unless the register is on the stack.
    const int64_t depth = saved.kind == RegisterRule::Kind::kAtCfaOffset ? -int64_t{saved.offset} : 0;
    if (saved.target == kStackPointer) return {};
    if (saved.target == kFramePointer) {
      if (std::cmp_less(depth, kWordSize) || depth > UINT16_MAX) return {};
      step.frame_pointer_depth = depth;
    } else if (saved.target == kReturnAddress) {
      if (saved.kind == RegisterRule::Kind::kUndefined) return {.kind = Kind::kOutermost};
      if (depth != kWordSize) return {};
      step.kind = rule->cfa_register == kStackPointer ? Kind::kFromStackPointer : Kind::kFromFramePointer;
    }
  }
  return step;
}

}  // namespace profd
