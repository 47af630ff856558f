// What compilers, linkers and C libraries are known to emit, recognised by its instructions.
#include <dwarf.h>

#include "daemon/arch/aarch64/elf/instruction_word.h"
#include "daemon/reader/elf/machine_code.h"

namespace profd::elf {
namespace {

using arch::Word;

constexpr uint32_t kSystemCall = 0xd4000001;

std::string_view WithoutHints(std::string_view code) {
  for (int count = 0; count < 2 && Word::At(code).IsHint(); ++count) code.remove_prefix(Word::kSize);
  return code;
}

// Until x0 is tested, parent and child run the same code, and only the parent has a caller.
UnwindRule CloneRule() {
  const DwarfOp link{DW_OP_breg0 + arch::kReturnColumn};
  return {.registers = {{.target = arch::kProgramCounter,
                         .kind = RegisterRule::Kind::kIsExpression,
                         .expression = {{DW_OP_breg0}, {DW_OP_bra, 4}, {DW_OP_lit0}, {DW_OP_skip, 5}, link}}}};
}

// The address that `target` was last given before `address`, in a straight line.
std::optional<uint64_t> AddressIn(const ElfFile& file, uint8_t target, uint64_t address) {
  constexpr uint64_t kReach = 128 * Word::kSize;  // the address of a table is formed outside loops
  std::optional<uint64_t> rest;
  for (uint64_t at = address - Word::kSize; address - at < kReach; at -= Word::kSize) {
    const Word word = Word::At(file.CodeAt(at));
    if (word.target() != target) continue;
    if (word.IsAdr() || word.IsAdrp()) return word.AddressFormed(at) + rest.value_or(0);
    if (!word.AddsConstant()) continue;
    if (rest) break;
    rest = word.Field(10, 12);
    target = word.base();
  }
  return std::nullopt;
}

}  // namespace

std::optional<uint64_t> TargetOfThunk(const ElfFile& file, uint64_t address) {
  const std::string_view whole = file.CodeAt(address);
  const std::string_view code = WithoutHints(whole);
  const std::optional<Instruction> jump = DecodeInstruction(code, address + (whole.size() - code.size()));
  return jump && jump->flow == Instruction::Flow::kJump ? jump->target : std::nullopt;
}

// An entry has 16 or 24 bytes, and `address` may be any 8 of them: [bti]; adrp x16; ldr x17; add; [autia]; br.
std::optional<uint64_t> SlotOfPltEntry(const ElfFile& file, uint64_t address) {
  for (const int64_t distance : {0, 4, -4, -8, -12, -16}) {
    const std::string_view code = file.CodeAt(address + distance);
    const Word page = Word::At(code), load = Word::At(code, 1);
    if (page.IsAdrp() && load.LoadsWord()) return page.AddressFormed(address + distance) + load.word_offset();
  }
  return std::nullopt;
}

int32_t PushedBeforePltHeader(const Section& /*plt*/) { return 0; }

// ldrb, ldrh or ldr of the entry; add of it, maybe extended and shifted, to a label; br.
SwitchCases CasesOfSwitch(const ElfFile& file, AddressRange jump, uint64_t /*address_taken*/, size_t count) {
  const uint64_t sum_at = jump.start - Word::kSize;
  const Word sum = Word::At(file.CodeAt(sum_at));
  const bool extends = sum.Is(0xffe00000, 0x8b200000);
  if ((!extends && !sum.Is(0xffe00000, 0x8b000000)) || sum.target() != Word::At(file.CodeAt(jump.start)).base())
    return {};
  for (uint64_t at = sum_at - Word::kSize; sum_at - at <= 4 * Word::kSize; at -= Word::kSize) {
    const Word load = Word::At(file.CodeAt(at));
    if (!load.Is(0x3f200c00, 0x38200800) || load.target() != sum.index() || load.Field(30, 2) == 3) continue;
    const std::optional<uint64_t> table = AddressIn(file, load.base(), at);
    const std::optional<uint64_t> label = AddressIn(file, sum.base(), sum_at);
    if (!table || !label) break;
    const size_t size = size_t{1} << load.Field(30, 2);
    const uint64_t sign =
        load.Field(23, 1) != 0 || (extends && sum.Field(15, 1) != 0) ? uint64_t{1} << (8 * size - 1) : 0;
    SwitchCases cases;
    for (size_t index = 0; index < count; ++index) {
      std::string entry(BytesFrom(file.BytesAt(*table), index * size, size));
      entry.resize(sizeof(uint64_t));
      cases.targets.push_back(*label + (((LoadAt<uint64_t>(entry, 0) ^ sign) - sign) << sum.Field(10, 3)));
    }
    return cases;
  }
  return {};
}

// It clears x29, or passes sp on.
bool BeginsLikeALoader(std::string_view code) {
  const uint32_t first = Word::At(WithoutHints(code)).bits;
  return first == 0xd280001d || first == 0x910003e0;
}

std::vector<UnwindRow> SystemCallStubStartingAt(std::string_view code, uint64_t address) {
  if (address % Word::kSize != 0) return {};
  // musl: svc; cbz x0 past the ret; ret; then the child's few instructions
  if (Word::At(code).bits == kSystemCall && Word::At(code, 1).bits == 0xb4000040 &&
      Word::At(code, 2).bits == arch::kRet) {
    return {{{address, address + 12}, CloneRule()}, {{address + 12, address + 28}, OutermostRule()}};
  }
  // mov x8, SYS_rt_sigreturn; svc. Like any return address, it is looked up one byte early.
  if (Word::At(code).bits == 0xd2801168 && Word::At(code, 1).bits == kSystemCall) {
    return {{{address - 1, address + 8}, SignalReturnRule()}};
  }
  return {};
}

// glibc's clone and clone3, whose rules are the parent's alone: svc; cmp x0, 0; b.eq to the child's start
std::optional<UnwindRule> RuleInPlaceOfCfi(std::string_view function) {
  constexpr size_t kLongestClone = 128;
  for (uint64_t at = 0; function.size() <= kLongestClone && at < function.size() / Word::kSize; ++at) {
    if (Word::At(function, at).bits == kSystemCall && Word::At(function, at + 1).bits == 0xf100001f &&
        Word::At(function, at + 2).Is(0xff00001f, 0x54000000) && Word::At(function, at + 4).bits == arch::kRet) {
      return CloneRule();
    }
  }
  return std::nullopt;
}

}  // namespace profd::elf
