#include "daemon/reader/elf/frameless_code.h"

#include <map>

#include "daemon/reader/elf/machine_code.h"

namespace profd::elf {
namespace {

// What has happened on the way to an instruction.
struct StubState {
  // What a link register holds: what it held at first, that again after it was saved, the word at `slot`, or junk.
  enum class Link : uint8_t { kFirst, kSaved, kLoaded, kLost };

  int64_t risen = 0;  // the stack pointer
  Link link = Link::kFirst;
  int64_t slot = 0;

  void FollowLinkRegister(const Instruction& instruction) {
    if (link == Link::kFirst &&
        std::ranges::count(instruction.saves, arch::kReturnColumn, &Instruction::Save::saved) > 0)
      link = Link::kSaved;
    if (link == Link::kSaved || (!instruction.link_register && instruction.flow != Instruction::Flow::kCall)) return;
    const Instruction::Value value = instruction.link_register.value_or(Instruction::Value{});
    link = value.source == arch::kStackPointer ? Link::kLoaded : Link::kLost;
    slot = link == Link::kLoaded ? risen + value.added : 0;
  }
  bool operator==(const StubState&) const = default;
};

}  // namespace

std::optional<UnwindRule> RuleOfFramelessCode(std::string_view code, uint64_t offset) {
  constexpr int64_t kMaxStubFrameSize = 4096;
  std::map<uint64_t, int64_t> visited;  // how far the stack pointer has risen on the way to each instruction
  std::vector<std::pair<uint64_t, StubState>> paths = {{offset, {}}};
  std::optional<StubState> at_return;
  while (!paths.empty()) {
    auto [at, state] = paths.back();
    paths.pop_back();
    const auto [seen, is_new] = visited.emplace(at, state.risen);
    if (seen->second != state.risen) return std::nullopt;
    const std::optional<Instruction> instruction = is_new ? DecodeInstruction(BytesFrom(code, at), at) : std::nullopt;
    if (!instruction) continue;
    if (instruction->frame_pointer) return std::nullopt;
    if (arch::kHasLinkRegister) state.FollowLinkRegister(*instruction);
    if (instruction->stack_pointer) {
      if (instruction->stack_pointer->source != arch::kStackPointer) return std::nullopt;
      state.risen += instruction->stack_pointer->added;
    }
    if (instruction->flow == Instruction::Flow::kReturn) {
      if (state.link == StubState::Link::kSaved) state.link = StubState::Link::kFirst;
      if (at_return.value_or(state) != state) return std::nullopt;
      at_return = state;
    }
    if (instruction->target && instruction->flow != Instruction::Flow::kCall)
      paths.emplace_back(*instruction->target, state);
    if (!instruction->EndsPath()) paths.emplace_back(at + instruction->size, state);
  }
  if (!at_return || at_return->risen < 0 || at_return->risen > kMaxStubFrameSize ||
      at_return->link == StubState::Link::kLost)
    return std::nullopt;
  UnwindRule rule = RuleForDepth(static_cast<int32_t>(at_return->risen) + arch::kCallPushes);
  if (at_return->link == StubState::Link::kLoaded)
    SetRegisterRule(rule,
                    SavedBelowCfa(arch::kProgramCounter, static_cast<int32_t>(at_return->risen - at_return->slot)));
  return rule;
}

}  // namespace profd::elf
