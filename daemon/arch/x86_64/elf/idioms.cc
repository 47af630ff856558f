// What compilers, linkers and C libraries are known to emit, recognised by its bytes.
#include <dwarf.h>

#include "daemon/reader/elf/machine_code.h"

namespace profd::elf {
namespace {

// Removes `prefix` and `more` bytes after it from the front of `code`, if it is there.
void Skip(std::string_view& code, std::initializer_list<int> prefix, size_t more = 0) {
  if (StartsWithBytes(code, prefix)) code = BytesFrom(code, prefix.size() + more);
}

std::string_view WithoutEndbr(std::string_view code) {
  Skip(code, {0xf3, 0x0f, 0x1e, 0xfa});
  return code;
}

// The table in `jmp *table(,%reg,8)`, or in gcc -O0's `mov table(,%rax,8), %rax; jmp *%rax`.
std::optional<uint64_t> AbsoluteTable(const ElfFile& file, AddressRange jump) {
  const std::string_view direct = file.CodeAt(jump.end - 8);
  if (jump.size() >= 7 && StartsWithBytes(direct, {kAnyByte, 0xff, 0x24}) &&
      (LoadAt<uint8_t>(direct, 3) & 0xc7) == 0xc5) {
    return LoadAt<uint32_t>(direct, 4);
  }
  const std::string_view load = file.CodeAt(jump.start - 8);
  if (StartsWithBytes(file.CodeAt(jump.end - 2), {0xff, 0xe0}) && StartsWithBytes(load, {0x48, 0x8b, 0x04, 0xc5})) {
    return LoadAt<uint32_t>(load, 4);
  }
  return std::nullopt;
}

// `add %base, %reg; jmp *%reg`, which position-independent code has for a table of offsets from its own start.
bool AddsTableBase(const ElfFile& file, AddressRange jump) {
  const std::string_view end = file.CodeAt(jump.end - 2);
  return StartsWithBytes(end, {0xff}) && LoadAt<uint8_t>(end, 1) >> 3 == 0xe0 >> 3 &&
         StartsWithBytes(file.CodeAt(jump.start - 2), {0x01});
}

// Until rax is tested, parent and child run the same code, and only the parent has a caller.
UnwindRule CloneRule() {
  UnwindRule rule = RuleForDepth(8);
  rule.registers = {
      {.target = arch::kProgramCounter,
       .kind = RegisterRule::Kind::kIsExpression,
       .expression = {{DW_OP_breg0}, {DW_OP_bra, 4}, {DW_OP_lit0}, {DW_OP_skip, 6}, {DW_OP_breg7}, {DW_OP_deref}}}};
  return rule;
}

}  // namespace

std::optional<uint64_t> TargetOfThunk(const ElfFile& file, uint64_t address) {
  const std::string_view whole = file.CodeAt(address);
  const std::string_view code = WithoutEndbr(whole);
  const std::optional<Instruction> jump = DecodeInstruction(code, address + (whole.size() - code.size()));
  return jump && jump->flow == Instruction::Flow::kJump ? jump->target : std::nullopt;
}

std::optional<uint64_t> SlotOfPltEntry(const ElfFile& file, uint64_t address) {
  constexpr uint64_t kJumpSize = 6;
  const std::string_view whole = file.CodeAt(address);
  std::string_view code = WithoutEndbr(whole);
  Skip(code, {0x41, 0xbb}, 4);                                    // mold puts the index in r11
  Skip(code, {0xf2});                                             // bnd
  if (!StartsWithBytes(code, {0xff, 0x25})) return std::nullopt;  // jmp *slot(%rip)
  return address + (whole.size() - code.size()) + kJumpSize + LoadAt<int32_t>(code, 2);
}

// They push their index, unless the header itself does, as mold's does.
int32_t PushedBeforePltHeader(const Section& plt) {
  return StartsWithBytes(WithoutEndbr(plt.bytes), {0xff, 0x35}) ? 8 : 0;
}

SwitchCases CasesOfSwitch(const ElfFile& file, AddressRange jump, uint64_t address_taken, size_t count) {
  const std::optional<uint64_t> absolute = AbsoluteTable(file, jump);
  if (!absolute && !AddsTableBase(file, jump)) return {};
  const std::string_view table = file.BytesAt(absolute.value_or(address_taken));
  SwitchCases cases{.absolute = absolute.has_value()};
  for (size_t index = 0; index < count; ++index) {
    cases.targets.push_back(absolute ? LoadAt<uint64_t>(table, index * sizeof(uint64_t))
                                     : address_taken + LoadAt<int32_t>(table, index * sizeof(int32_t)));
  }
  return cases;
}

// It clears rbp, or passes rsp on.
bool BeginsLikeALoader(std::string_view code) {
  code = WithoutEndbr(code);
  return StartsWithBytes(code, {0x31, 0xed}) || StartsWithBytes(code, {0x48, 0x31, 0xed}) ||
         StartsWithBytes(code, {0x48, 0x89, 0xe7, 0xe8});
}

std::vector<UnwindRow> SystemCallStubStartingAt(std::string_view code, uint64_t address) {
  // glibc: syscall; test rax, rax; jl; jz; ret
  if (StartsWithBytes(code, {0x0f, 0x05, 0x48, 0x85, 0xc0, 0x7c, kAnyByte, 0x74, 0x01, 0xc3})) {
    return {{{address, address + 10}, CloneRule()}};
  }
  // musl: syscall; test eax, eax; jnz to ret; xor ebp, ebp; pop rdi; call r9; exit; ret
  if (StartsWithBytes(code, {0x0f, 0x05, 0x85, 0xc0, 0x75, kAnyByte, 0x31, 0xed, 0x5f, 0x41, 0xff, 0xd1})) {
    const uint64_t ret = address + 6 + LoadAt<uint8_t>(code, 5);
    return {{{address, address + 6}, CloneRule()},
            {{address + 6, ret}, OutermostRule()},
            {{ret, ret + 1}, RuleForDepth(8)}};
  }
  // mov rax, SYS_rt_sigreturn; syscall. Like any return address, it is looked up one byte early.
  if (StartsWithBytes(code, {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05})) {
    return {{{address - 1, address + 10}, SignalReturnRule()}};
  }
  return {};
}

std::optional<UnwindRule> RuleInPlaceOfCfi(std::string_view /*function*/) { return std::nullopt; }

}  // namespace profd::elf
