#include "daemon/reader/elf/frame_state.h"

#include <algorithm>

namespace profd::elf {
namespace {

constexpr int64_t kMaxFrameSize = int64_t{1} << 30;

constexpr size_t SlotOf(uint8_t saved) {
  return std::ranges::find(arch::kCalleeSaved, saved) - arch::kCalleeSaved.begin();
}

std::optional<int64_t> DepthOf(const FrameState& state, const Instruction::Value& value) {
  int32_t depth = FrameState::kUnknown;
  if (value.source == arch::kStackPointer) depth = state.depth;
  if (value.source == arch::kFramePointer) depth = state.frame;
  return depth == FrameState::kUnknown ? std::nullopt : std::optional(depth - value.added);
}

}  // namespace

bool FrameState::Apply(const Instruction& instruction) {
  const FrameState before = *this;
  if (instruction.stack_pointer) {
    const std::optional<int64_t> result = DepthOf(before, *instruction.stack_pointer);
    if (result && (*result < kAtEntry || *result > kMaxFrameSize)) return false;
    depth = static_cast<int32_t>(result.value_or(kUnknown));
  }
  if (instruction.frame_pointer) {
    const uint16_t link = saved[SlotOf(arch::kFramePointer)];
    frame = link != 0 && DepthOf(before, *instruction.frame_pointer) == link ? link : kUnknown;
  }
  if (depth == kUnknown) return frame != kUnknown;
  for (const Instruction::Save& save : instruction.saves) {
    const size_t slot = SlotOf(save.saved);
    const int64_t place = int64_t{depth} - save.offset;
    if (slot < saved.size() && saved[slot] == 0 && place > kAtEntry && place <= UINT16_MAX) saved[slot] = place;
  }
  for (uint16_t& slot : saved) slot = slot > depth ? 0 : slot;
  return true;
}

UnwindRule FrameState::Rule() const {
  UnwindRule rule = RuleForDepth(depth);
  if (depth == kUnknown) {
    rule.cfa_register = arch::kFramePointer;
    rule.cfa_offset = frame;
  }
  for (size_t slot = 0; slot < saved.size(); ++slot) {
    if (saved[slot] != 0) SetRegisterRule(rule, SavedBelowCfa(TargetOfColumn(arch::kCalleeSaved[slot]), saved[slot]));
  }
  return rule;
}

}  // namespace profd::elf
