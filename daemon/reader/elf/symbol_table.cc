#include "daemon/reader/elf/symbol_table.h"

#include <lzma.h>

#include <algorithm>
#include <tuple>

#include "daemon/arch/arch.h"
#include "daemon/reader/elf/short_name.h"
#include "profd/base/file.h"

namespace profd::elf {
namespace {

constexpr size_t kMaxEmbeddedSize = 32 * kMiB;
constexpr size_t kMaxSymbols = 2'000'000;
// How far back to look for a symbol that encloses others, or is their alias.
constexpr ptrdiff_t kMaxNestedSymbols = 64;

// Fedora and others ship the symbols of stripped files as a small ELF file, compressed with xz.
std::optional<ElfFile> EmbeddedSymbols(const ElfFile& file) {
  const Section* section = file.FindSection(".gnu_debugdata");
  if (section == nullptr) return std::nullopt;
  for (size_t capacity = section->bytes.size() * 8; capacity <= kMaxEmbeddedSize; capacity *= 2) {
    std::vector<char> bytes(capacity);
    uint64_t memory_limit = 96 * kMiB;  // xz -9 reserves a 64 MiB dictionary, and touches only what it fills
    size_t read = 0;
    size_t written = 0;
    const lzma_ret status = lzma_stream_buffer_decode(
        &memory_limit, 0, nullptr, reinterpret_cast<const uint8_t*>(section->bytes.data()), &read,
        section->bytes.size(), reinterpret_cast<uint8_t*>(bytes.data()), &written, capacity);
    if (status == LZMA_BUF_ERROR) continue;
    if (status != LZMA_OK) break;
    bytes.resize(written);
    bytes.shrink_to_fit();
    if (Result<ElfFile> embedded = ElfFile::FromBytes(std::move(bytes))) return std::move(*embedded);
    break;
  }
  return std::nullopt;
}

bool IsCode(const ElfFile& file, const Elf64_Sym& symbol) {
  const int type = ELF64_ST_TYPE(symbol.st_info);
  if (symbol.st_shndx == SHN_UNDEF || symbol.st_size > UINT32_MAX) return false;
  if (type == STT_FUNC || type == STT_GNU_IFUNC) return true;
  if (!file.has_section_headers()) return type == STT_NOTYPE && !file.CodeAt(symbol.st_value).empty();
  return type == STT_NOTYPE && symbol.st_shndx < file.sections().size() &&
         (file.sections()[symbol.st_shndx].header.sh_flags & SHF_EXECINSTR) != 0;
}

// Of the aliases of one function the least is the one in the manual: "free", not "cfree" or "__libc_free".
auto Obscurity(const Symbol& symbol) {
  const std::string_view name = symbol.name();
  const std::string_view plain = name.substr(0, name.find('@'));
  return std::tuple(symbol.type == STT_NOTYPE, plain.find_first_not_of('_'), symbol.local, plain.size(), plain);
}

}  // namespace

bool IsColdPart(std::string_view symbol) {
  return symbol.ends_with(".cold") || FindCloneMark(symbol, ".cold.") != std::string_view::npos;
}

SymbolTable::SymbolTable(const ElfPair& files) {
  complete_ = Add(files.main, SHT_SYMTAB) || (files.debug != nullptr && Add(*files.debug, SHT_SYMTAB));
  if (!complete_) embedded_ = EmbeddedSymbols(files.main);
  if (embedded_) complete_ = Add(*embedded_, SHT_SYMTAB);
  // A full table repeats the dynamic one, unless strip has left only a part of it.
  const Section* dynamic = files.main.FindSection(".dynsym");
  if (embedded_ || (dynamic != nullptr && symbols_.size() < dynamic->bytes.size() / sizeof(Elf64_Sym))) {
    Add(files.main, SHT_DYNSYM);
  }
  std::ranges::sort(symbols_, {}, &Symbol::address);
  symbols_.shrink_to_fit();
}

bool SymbolTable::Add(const ElfFile& file, uint32_t section_type) {
  const auto table =
      std::ranges::find(file.sections(), section_type, [](const Section& s) { return s.header.sh_type; });
  if (table == file.sections().end()) return false;
  // With the last byte checked, names need not be read until they are asked for.
  const std::string_view names = file.LinkedBytes(*table);
  if (!names.ends_with('\0')) return false;
  const size_t before = symbols_.size();
  for (size_t at = 0; at < table->bytes.size() && symbols_.size() < kMaxSymbols; at += sizeof(Elf64_Sym)) {
    const auto symbol = LoadAt<Elf64_Sym>(table->bytes, at);
    if (symbol.st_name == 0 || symbol.st_name >= names.size() || !IsCode(file, symbol)) continue;
    if (ELF64_ST_TYPE(symbol.st_info) == STT_NOTYPE && arch::IsMappingSymbol(&names[symbol.st_name])) continue;
    symbols_.push_back({.address = symbol.st_value,
                        .text = names.data() + symbol.st_name,
                        .size = static_cast<uint32_t>(symbol.st_size),
                        .type = static_cast<uint8_t>(ELF64_ST_TYPE(symbol.st_info)),
                        .local = ELF64_ST_BIND(symbol.st_info) == STB_LOCAL});
  }
  return symbols_.size() > before;
}

SymbolTable::Match SymbolTable::Find(uint64_t address) const {
  const auto after = std::ranges::upper_bound(symbols_, address, {}, &Symbol::address);
  Match match{.range = {0, after == symbols_.end() ? UINT64_MAX : after->address}};
  for (auto next = after; next != symbols_.begin() && after - next < kMaxNestedSymbols;) {
    const Symbol& symbol = *--next;
    if (match.symbol != nullptr && symbol.address < match.symbol->address) break;
    const uint64_t end = symbol.address + symbol.size;
    if (end <= address) {
      match.range.start = std::max(match.range.start, end);
      continue;
    }
    match.range = {std::max(match.range.start, symbol.address), std::min(match.range.end, end)};
    if (match.symbol == nullptr || Obscurity(symbol) < Obscurity(*match.symbol)) match.symbol = &symbol;
  }
  return match;
}

const Symbol* SymbolTable::StartingAt(uint64_t address) const {
  const auto aliases = std::ranges::equal_range(symbols_, address, {}, &Symbol::address);
  return aliases.empty() ? nullptr : &*std::ranges::min_element(aliases, {}, Obscurity);
}

}  // namespace profd::elf
