#pragma once

#include <array>
#include <optional>
#include <vector>

#include "daemon/reader/elf/elf_file.h"
#include "daemon/reader/elf/unwind_row.h"

// What the parsers ask about instructions. Each architecture answers in daemon/arch/NAME/elf.
namespace profd::elf {

// As much of an instruction as it takes to follow control flow and the stack. Registers have DWARF's numbers.
struct Instruction {
  static constexpr uint8_t kNoRegister = UINT8_MAX;

  enum class Flow : uint8_t { kNext, kPadding, kCall, kBranch, kJump, kReturn, kTrap };
  // A register's old value plus a constant or, with kNoRegister, anything else.
  struct Value {
    uint8_t source = kNoRegister;
    int64_t added = 0;
  };
  struct Save {
    uint8_t saved = kNoRegister;
    int32_t offset = 0;  // from the stack pointer, as the instruction leaves it
  };

  uint8_t size = 0;
  Flow flow = Flow::kNext;
  std::optional<uint64_t> target;         // of a direct call, branch or jump
  std::optional<uint64_t> address_taken;  // relative to the program counter
  std::optional<int64_t> compared_with;
  // What it writes to these two. Calls and returns count as leaving them alone.
  std::optional<Value> stack_pointer;
  std::optional<Value> frame_pointer;
  // What it writes to a link register. The only known value is that of the word at the stack pointer plus a constant.
  std::optional<Value> link_register;
  std::array<Save, 2> saves;

  bool EndsPath() const { return flow == Flow::kJump || flow == Flow::kReturn || flow == Flow::kTrap; }
};

// Nothing unless `code`, which is at `address`, starts with a user-mode instruction.
std::optional<Instruction> DecodeInstruction(std::string_view code, uint64_t address);

// Where the function at `address` goes, if all that it does is jump.
std::optional<uint64_t> TargetOfThunk(const ElfFile& file, uint64_t address);
// The slot of the global offset table through which the PLT entry at `address` jumps.
std::optional<uint64_t> SlotOfPltEntry(const ElfFile& file, uint64_t address);
// What lazy entries have put on the stack when they reach the header of this PLT.
int32_t PushedBeforePltHeader(const Section& plt);

struct SwitchCases {
  std::vector<uint64_t> targets;
  bool absolute = false;  // the table holds addresses
};
// The first `count` entries of the table, if `jump` is a switch's. `address_taken` is the last one before it.
SwitchCases CasesOfSwitch(const ElfFile& file, AddressRange jump, uint64_t address_taken, size_t count);

// Whether a library's entry does what only a loader's would.
bool BeginsLikeALoader(std::string_view code);
// The rows of a C library's clone or return from a signal handler, if `code` is at its first recognisable instruction.
std::vector<UnwindRow> SystemCallStubStartingAt(std::string_view code, uint64_t address);
// For the whole of a C library's function whose call frame information is known to be wrong at times.
std::optional<UnwindRule> RuleInPlaceOfCfi(std::string_view function);

}  // namespace profd::elf
