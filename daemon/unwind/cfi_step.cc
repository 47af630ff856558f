#include "daemon/unwind/cfi_step.h"

#include "daemon/unwind/dwarf_expression.h"

namespace profd::unwind {
namespace {

std::optional<uint64_t> CallersValue(const elf::RegisterRule& rule, uint64_t cfa, const FrameRegisters& callee,
                                     StackMemory& memory) {
  switch (rule.kind) {
    case elf::RegisterRule::Kind::kUndefined:
      break;
    case elf::RegisterRule::Kind::kAtCfaOffset: {
      const uint64_t address = cfa + rule.offset;
      if (const auto word = memory.Word(address)) return word;
      // Compilers leave the rule standing after an epilogue has popped the register.
      if (address < callee.sp() && rule.target != arch::kProgramCounter) return callee.Get(rule.target);
      break;
    }
    case elf::RegisterRule::Kind::kInRegister:
      return callee.Get(rule.offset);
    case elf::RegisterRule::Kind::kAtExpression:
      if (const auto address = Evaluate(rule.expression, callee, memory, cfa)) return memory.Word(*address);
      break;
    case elf::RegisterRule::Kind::kIsExpression:
      return Evaluate(rule.expression, callee, memory, cfa);
  }
  return std::nullopt;
}

}  // namespace

StepResult StepByRule(const elf::UnwindRule& rule, StackMemory& memory, FrameRegisters& registers) {
  const FrameRegisters callee = registers;
  uint64_t cfa = 0;
  if (rule.cfa_expression.empty()) {
    const auto base = callee.Get(rule.cfa_register);
    if (!base) return StepResult::kLostRegister;
    cfa = *base + rule.cfa_offset;
  } else {
    const auto value = Evaluate(rule.cfa_expression, callee, memory, std::nullopt);
    if (!value) return StepResult::kOffTheCopy;
    cfa = *value;
  }
  registers.Set(arch::kStackPointer, cfa);
  if (arch::kHasLinkRegister) registers.Set(arch::kReturnColumn, std::nullopt);
  StepResult result = StepResult::kLostRegister;
  for (const elf::RegisterRule& saved : rule.registers) {
    if (saved.target >= arch::kRegisterCount) continue;
    const std::optional<uint64_t> value = CallersValue(saved, cfa, callee, memory);
    registers.Set(saved.target, value);
    if (saved.target != arch::kProgramCounter) continue;
    // A zero that was merely found on the stack proves nothing.
    const bool declared_last = saved.kind == elf::RegisterRule::Kind::kUndefined ||
                               (saved.kind == elf::RegisterRule::Kind::kIsExpression && value == 0U);
    if (declared_last) return StepResult::kOutermost;
    result = value ? StepResult::kCaller : StepResult::kOffTheCopy;
  }
  if (result != StepResult::kCaller) return result;
  if (!registers.Get(arch::kStackPointer)) return StepResult::kOffTheCopy;
  registers.Set(arch::kProgramCounter, memory.RealReturnAddress(registers.pc(), registers.sp()));
  return result;
}

bool StepOverSignalContext(StackMemory& memory, FrameRegisters& registers) {
  const auto word_at = [&, frame = registers.sp()](uint64_t offset) { return memory.Word(frame + offset); };
  if (!arch::IsSignalFrame(word_at)) return false;
  for (uint8_t number = 0; number < arch::kRegisterCount; ++number) {
    registers.Set(number, word_at(arch::kSignalFrameOffsets[number]));
  }
  return true;
}

}  // namespace profd::unwind
