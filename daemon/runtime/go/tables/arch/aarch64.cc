#include "daemon/runtime/go/tables/frame_layout.h"

#include "daemon/reader/elf/machine_code.h"

namespace profd::runtime::go {

// The return address is at the stack pointer, and the caller's frame pointer just below it. They are there when the
// frame is made, unless an instruction stores them later. Assembly that C calls stores them where it likes.
std::vector<GoSave> SavesInFrame(const elf::ElfFile& file, uint64_t at, int32_t size) {
  constexpr uint64_t kStep = arch::kInstructionAlignment;
  const auto decode = [&](uint64_t address) {
    return elf::DecodeInstruction(file.CodeAt(address), address).value_or(elf::Instruction{});
  };
  const elf::Instruction grows = decode(at - kStep);
  const bool by_hand =
      grows.stack_pointer && grows.stack_pointer->added < 0 && grows.saves[0].saved == elf::Instruction::kNoRegister;
  std::vector<GoSave> saves = {{at, elf::SavedBelowCfa(arch::kFramePointer, size + 8)},
                               {at, elf::SavedBelowCfa(arch::kProgramCounter, size)}};
  for (uint64_t next = at; next < at + (by_hand ? 16 : 1) * kStep; next += kStep) {
    const elf::Instruction instruction = decode(next);
    if (instruction.flow != elf::Instruction::Flow::kNext) break;
    for (const elf::Instruction::Save& save : instruction.saves) {
      if (save.saved != arch::kFramePointer && save.saved != arch::kReturnColumn) continue;
      GoSave& found = saves[save.saved == arch::kFramePointer ? 0 : 1];
      found = {next + kStep, elf::SavedBelowCfa(found.rule.target, size - save.offset)};
    }
  }
  return saves;
}

}  // namespace profd::runtime::go
