#include "daemon/reader/elf/probed_instruction.h"

#include "daemon/arch/aarch64/elf/instruction_word.h"
#include "daemon/reader/elf/machine_code.h"

namespace profd::elf {
namespace {

constexpr InstructionClass kAddressClass{3};
constexpr InstructionClass kNopClass{4};

ProbedInstruction::Flow ProbeFlowOf(const Instruction& decoded) {
  using enum ProbedInstruction::Flow;
  switch (decoded.flow) {
    case Instruction::Flow::kNext:
    case Instruction::Flow::kPadding:
      break;
    case Instruction::Flow::kCall:
      return kCall;
    case Instruction::Flow::kBranch:
      return kBranch;
    case Instruction::Flow::kJump:
      return decoded.target ? kJump : kTableJump;
    case Instruction::Flow::kReturn:
      return kReturn;
    case Instruction::Flow::kTrap:
      return kTrap;
  }
  return kNext;
}

bool LoadsLiteral(arch::Word word) { return word.Is(0x3b000000, 0x18000000); }

// The kernel refuses exclusive accesses, branches that authenticate, and most system instructions. Before 6.12 it reads
// a user's literal as if it were its own. Hints, such as landing pads and signing, are passed over as well.
bool KernelCanProbe(arch::Word word) {
  const bool authenticates = word.Is(0xfe000800, 0xd6000800);
  const bool is_system = word.Is(0xfe000000, 0xd4000000) && word.bits != arch::kNop;
  return !authenticates && !is_system && !LoadsLiteral(word) && !word.Is(0x3f000000, 0x08000000);
}

}  // namespace

std::optional<ProbedInstruction> DecodeForProbe(uint64_t address, std::string_view code) {
  const std::optional<Instruction> decoded = DecodeInstruction(code, address);
  if (!decoded) return std::nullopt;
  const arch::Word word = arch::Word::At(code);
  ProbedInstruction instruction{.size = decoded->size,
                                .flow = ProbeFlowOf(*decoded),
                                .target = decoded->target,
                                .constant = decoded->address_taken,
                                .probeable = KernelCanProbe(word) && decoded->flow != Instruction::Flow::kTrap};
  if (instruction.flow != ProbedInstruction::Flow::kNext) instruction.kind = InstructionClass::kBranch;
  if (instruction.flow == ProbedInstruction::Flow::kReturn) instruction.kind = InstructionClass::kReturn;
  if (word.IsAdr() || word.IsAdrp()) instruction.kind = kAddressClass;
  if (word.bits == arch::kNop) instruction.kind = kNopClass;
  return instruction;
}

}  // namespace profd::elf
