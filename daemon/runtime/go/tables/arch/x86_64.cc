#include "daemon/runtime/go/tables/frame_layout.h"

#include "daemon/reader/elf/machine_code.h"

namespace profd::runtime::go {

// The caller's frame pointer lies just below the return address.
std::vector<GoSave> SavesInFrame(const elf::ElfFile& file, uint64_t at, int32_t size) {
  const auto end_of_save = [&](uint64_t address) {
    const std::optional<elf::Instruction> code = elf::DecodeInstruction(file.CodeAt(address), address);
    const bool saves = code && code->saves[0].saved == arch::kFramePointer && code->saves[0].offset == size - 8;
    return saves ? address + code->size : UINT64_MAX;
  };
  // Either the push that grows the frame saves it, or the next instruction does.
  return {{end_of_save(at - 1) == at ? at : end_of_save(at), elf::SavedBelowCfa(arch::kFramePointer, 16)}};
}

}  // namespace profd::runtime::go
