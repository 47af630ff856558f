#include "daemon/reader/elf/name_table.h"

#include <algorithm>

#include "daemon/reader/elf/machine_code.h"
#include "daemon/reader/elf/short_name.h"

namespace profd::elf {
namespace {

constexpr size_t kMaxThunkSearch = 64;

}  // namespace

NameRow NameTable::Find(uint64_t address) {
  if (const auto function = runtime() != nullptr ? runtime()->FunctionAt(address) : std::nullopt;
      function && !function->name.empty()) {
    return {function->range, std::string(function->name.substr(0, kMaxNameSize)), function->range.start};
  }
  if (const Section* plt = file_.PltAt(address)) return FindInPlt(*plt, address);
  const SymbolTable::Match match = symbols_.Find(address);
  if (match.symbol != nullptr) return {match.range, ShortName(match.symbol->name()), match.symbol->address};

  const std::optional<FunctionPart> part = code_.FunctionAt(address);
  if (!part) return {{address, address + 1}, "", address};
  const AddressRange range{std::max(part->range.start, match.range.start), std::min(part->range.end, match.range.end)};
  const Symbol* symbol = SymbolOfFunction(*part);
  return {range, symbol == nullptr ? "" : ShortName(symbol->name()), part->function};
}

// For a function whose extent is known from its unwind data, and that no symbol's size covers.
const Symbol* NameTable::SymbolOfFunction(const FunctionPart& part) const {
  const uint64_t start = part.function;
  if (const Symbol* symbol = symbols_.StartingAt(start)) return part.walked && symbol->size > 0 ? nullptr : symbol;
  // The description of a signal trampoline starts a byte early.
  if (const Symbol* next = symbols_.StartingAt(start + 1); next != nullptr && next->size == 0 && !part.walked)
    return next;
  // The vDSO exports little more than jumps to functions that it does not name.
  const Section* dynamic = file_.FindSection(".dynstr");
  if (symbols_.symbols().size() > kMaxThunkSearch || dynamic == nullptr) return nullptr;
  if (dynamic->bytes.find("linux-vdso.so") == std::string_view::npos) return nullptr;
  for (const Symbol& symbol : symbols_.symbols()) {
    if (symbol.size > 0 && TargetOfThunk(file_, symbol.address) == start) return symbols_.StartingAt(symbol.address);
  }
  return nullptr;
}

NameRow NameTable::FindInPlt(const Section& plt, uint64_t address) const {
  // Entries are 8 or 16 bytes long, and not every linker says which.
  const uint64_t half = address - (address - plt.header.sh_addr) % 8;
  const uint64_t whole = address - (address - plt.header.sh_addr) % 16;
  for (const uint64_t entry : {half, whole}) {
    const std::optional<uint64_t> slot = SlotOfPltEntry(file_, entry);
    const std::string_view target = slot ? TargetOfSlot(*slot) : "";
    if (!target.empty()) return {{half, half + 8}, ShortName(target) + "@plt", entry};
    if (slot) break;
  }
  return {{half, half + 8}, "", whole};
}

const Symbol* NameTable::OwnTargetOfPlt(uint64_t entry) const {
  const std::optional<uint64_t> slot = file_.PltAt(entry) != nullptr ? SlotOfPltEntry(file_, entry) : std::nullopt;
  if (!slot) return nullptr;
  const std::vector<Symbol>& all = symbols_.symbols();
  const auto target = std::ranges::find(all, TargetOfSlot(*slot), &Symbol::name);
  if (target == all.end()) return nullptr;
  const auto aliases = std::ranges::equal_range(all, target->address, {}, &Symbol::address);
  return std::ranges::count(aliases, STT_GNU_IFUNC, &Symbol::type) == 0 ? &*target : nullptr;
}

std::string_view NameTable::TargetOfSlot(uint64_t slot) const {
  std::string_view name;
  file_.FindRelocation([&](const Elf64_Rela& relocation, const Section& section) {
    if (relocation.r_offset != slot) return false;
    if (ELF64_R_TYPE(relocation.r_info) == arch::kIndirectRelocation) {
      if (const Symbol* resolver = symbols_.StartingAt(relocation.r_addend)) name = resolver->name();
    } else if (section.header.sh_link < file_.sections().size()) {
      const Section& table = file_.sections()[section.header.sh_link];
      const auto symbol = LoadAt<Elf64_Sym>(table.bytes, ELF64_R_SYM(relocation.r_info) * sizeof(Elf64_Sym));
      name = StringAt(file_.LinkedBytes(table), symbol.st_name);
    }
    return true;
  });
  return name;
}

}  // namespace profd::elf
