// Follows the encoding index of the Arm Architecture Reference Manual, as far as control flow and the stack need.
#include "daemon/arch/aarch64/elf/instruction_word.h"
#include "daemon/reader/elf/machine_code.h"

namespace profd::elf {
namespace {

using arch::Word;
using Flow = Instruction::Flow;

// Register 31 is the stack pointer in a few places, and zero in the rest.
void NoteWrite(Instruction& instruction, uint8_t target, Instruction::Value value = {}) {
  if (target == arch::kFramePointer) instruction.frame_pointer = value;
  if (target == arch::kReturnColumn) instruction.link_register = Instruction::Value{};
}
void NoteWriteOrStackMove(Instruction& instruction, uint8_t target, Instruction::Value value = {}) {
  if (target == arch::kStackPointer) instruction.stack_pointer = value;
  NoteWrite(instruction, target, value);
}

// An adrp gives a page, and an add soon after it the rest.
std::optional<uint64_t> AddressFormedAt(std::string_view code, uint64_t address) {
  constexpr uint64_t kReach = 12;
  const Word first = Word::At(code);
  if (first.IsAdr()) return first.AddressFormed(address);
  for (uint64_t index = 1; index < kReach; ++index) {
    const Word next = Word::At(code, index);
    if (next.AddsConstant() && next.base() == first.target()) return first.AddressFormed(address) + next.Field(10, 12);
    if (next.target() == first.target() && (next.IsAdrp() || next.LoadsWord())) break;
  }
  return std::nullopt;
}

void DecodeWithConstant(std::string_view code, uint64_t address, Instruction& instruction) {
  const Word word = Word::At(code);
  if (word.IsAdr() || word.IsAdrp()) instruction.address_taken = AddressFormedAt(code, address);
  if (word.Is(0x1f800000, 0x11000000)) {  // add or sub
    const int64_t constant = int64_t{word.Field(10, 12)} << (12 * word.Field(22, 1));
    const bool subtracts = word.Field(30, 1) != 0;
    if (word.Field(29, 1) != 0) {  // and sets the flags
      if (subtracts) instruction.compared_with = constant;
      return NoteWrite(instruction, word.target());
    }
    return NoteWriteOrStackMove(instruction, word.target(), {word.base(), subtracts ? -constant : constant});
  }
  const bool is_logical = word.Is(0x1f800000, 0x12000000) && word.Field(29, 2) != 3;
  (is_logical ? NoteWriteOrStackMove : NoteWrite)(instruction, word.target(), {});
}

void DecodeWithRegisters(Word word, Instruction& instruction) {
  const bool is_conditional_compare = word.Is(0x1fe00000, 0x1a400000);
  if (is_conditional_compare) return;
  const bool adds_extended = word.Is(0x3fe00000, 0x0b200000);
  (adds_extended ? NoteWriteOrStackMove : NoteWrite)(instruction, word.target(), {});
}

struct Transfer {
  bool loads = false;
  bool of_words = false;  // whole general registers
  bool general = false;
  bool pair = false;
  int64_t offset = 0;  // from the base, as it was
  std::optional<int64_t> base_moves;
};

// Nothing for the forms that neither save a register nor move the stack pointer by a constant.
std::optional<Transfer> TransferOf(Word word) {
  Transfer transfer{.general = word.Field(26, 1) == 0};
  const uint32_t size = word.Field(30, 2);
  uint32_t indexing = 0;  // 1 after the transfer, 3 before it
  if (word.Is(0x3a000000, 0x28000000)) {
    transfer.pair = true;
    transfer.loads = word.Field(22, 1) != 0;
    transfer.of_words = transfer.general && size == 2;
    transfer.offset = word.Signed(15, 7) * (4 << (transfer.general ? size / 2 : size));
    indexing = word.Field(23, 2);
  } else if (word.Is(0x3b000000, 0x39000000) || word.Is(0x3b200000, 0x38000000)) {
    const bool prefetches = transfer.general && size == 3 && word.Field(22, 2) == 2;
    const bool scaled = word.Field(24, 1) != 0;
    transfer.loads = word.Field(22, 2) != 0 && !prefetches;
    transfer.of_words = transfer.general && size == 3 && !prefetches;
    transfer.offset = scaled ? int64_t{word.Field(10, 12)} << size : word.Signed(12, 9);
    indexing = scaled ? 0 : word.Field(10, 2);
  } else {
    return std::nullopt;
  }
  if (indexing % 2 == 1) transfer.base_moves = transfer.offset;
  if (indexing == 1) transfer.offset = 0;
  return transfer;
}

void DecodeLoadOrStore(Word word, Instruction& instruction) {
  const std::optional<Transfer> transfer = TransferOf(word);
  if (!transfer) {
    if (word.Is(0xbe800000, 0x0c800000)) NoteWriteOrStackMove(instruction, word.base());  // vectors, moving the base
    const bool is_literal = word.Is(0x3b000000, 0x18000000);
    if (word.Field(26, 1) == 0 && (is_literal || word.Field(22, 2) != 0)) NoteWrite(instruction, word.target());
    return;
  }
  if (transfer->base_moves) NoteWriteOrStackMove(instruction, word.base(), {word.base(), *transfer->base_moves});
  const bool on_stack = transfer->of_words && word.base() == arch::kStackPointer;
  for (size_t index = 0; transfer->general && index < (transfer->pair ? 2 : 1); ++index) {
    const uint8_t moved = word.Field(index == 0 ? 0 : 10, 5);
    const auto offset = static_cast<int32_t>(transfer->offset + 8 * index);
    if (transfer->loads) {
      NoteWrite(instruction, moved);
      if (on_stack && moved == arch::kReturnColumn) instruction.link_register = {arch::kStackPointer, offset};
    } else if (on_stack && moved != arch::kStackPointer) {
      instruction.saves[index] = {moved, static_cast<int32_t>(offset - transfer->base_moves.value_or(0))};
    }
  }
}

// False if user mode has no such instruction.
bool DecodeBranchOrSystem(Word word, uint64_t address, Instruction& instruction) {
  const auto branch = [&](Flow flow, int low, int width) {
    instruction.flow = flow;
    instruction.target = address + word.Signed(low, width) * Word::kSize;
    return true;
  };
  if (word.Is(0x7c000000, 0x14000000)) return branch(word.Field(31, 1) != 0 ? Flow::kCall : Flow::kJump, 0, 26);
  if (word.Is(0xff000000, 0x54000000) || word.Is(0x7e000000, 0x34000000)) return branch(Flow::kBranch, 5, 19);
  if (word.Is(0x7e000000, 0x36000000)) return branch(Flow::kBranch, 5, 14);
  if (word.Is(0xfe9f0000, 0xd61f0000)) {  // br, blr and ret, with or without authentication
    instruction.flow = std::array{Flow::kJump, Flow::kCall, Flow::kReturn, Flow::kTrap}[word.Field(21, 2)];
    return instruction.flow != Flow::kTrap;
  }
  if (word.Is(0xff000000, 0xd4000000)) {
    if (!word.Is(0xffe0001f, 0xd4000001)) instruction.flow = Flow::kTrap;  // all but svc
    return true;
  }
  if (word.bits == arch::kNop) instruction.flow = Flow::kPadding;
  if (word.Is(0xfff00000, 0xd5300000)) NoteWrite(instruction, word.target());  // mrs
  return word.Is(0xffc00000, 0xd5000000);
}

}  // namespace

std::optional<Instruction> DecodeInstruction(std::string_view code, uint64_t address) {
  if (code.size() < Word::kSize || address % Word::kSize != 0) return std::nullopt;
  const Word word = Word::At(code);
  Instruction instruction{.size = Word::kSize};
  if (word.Is(0xffff0000, 0)) {
    instruction.flow = Flow::kTrap;  // udf
  } else if (word.Is(0x1c000000, 0x10000000)) {
    DecodeWithConstant(code, address, instruction);
  } else if (word.Is(0x1c000000, 0x14000000)) {
    if (!DecodeBranchOrSystem(word, address, instruction)) return std::nullopt;
  } else if (word.Is(0x0a000000, 0x08000000)) {
    DecodeLoadOrStore(word, instruction);
  } else if (word.Is(0x0e000000, 0x0a000000)) {
    DecodeWithRegisters(word, instruction);
  } else if (word.Is(0xffa0f800, 0x04205000)) {  // addvl and addpl, by the length of a vector
    NoteWriteOrStackMove(instruction, word.target());
  } else if (word.Is(0x1a000000, 0x02000000)) {
    return std::nullopt;  // unallocated
  }
  return instruction;
}

}  // namespace profd::elf
