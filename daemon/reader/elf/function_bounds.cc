#include "daemon/reader/elf/function_bounds.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>
#include <map>

namespace profd::elf {
namespace {

constexpr int kRelative32 = DW_EH_PE_pcrel | DW_EH_PE_sdata4;
constexpr size_t kSearchEntrySize = 8;

size_t EncodedSize(uint8_t encoding) {
  return (encoding & 0x07) == DW_EH_PE_udata4 ? sizeof(uint32_t) : sizeof(uint64_t);
}

uint64_t LoadEncoded(std::string_view bytes, uint8_t encoding) {
  if (EncodedSize(encoding) == sizeof(uint64_t)) return LoadAt<uint64_t>(bytes, 0);
  if ((encoding & DW_EH_PE_signed) != 0) return static_cast<uint64_t>(LoadAt<int32_t>(bytes, 0));
  return LoadAt<uint32_t>(bytes, 0);
}

uint8_t AddressEncoding(const Dwarf_CIE& cie) {
  const std::string_view data(reinterpret_cast<const char*>(cie.augmentation_data), cie.augmentation_data_size);
  size_t at = 0;
  for (const char letter : std::string_view(cie.augmentation)) {
    if (letter == 'R') return LoadAt<uint8_t>(data, at);
    if (letter == 'L') ++at;
    if (letter == 'P') at += 1 + EncodedSize(LoadAt<uint8_t>(data, at));
  }
  return DW_EH_PE_absptr;
}

}  // namespace

FunctionBounds FunctionBounds::OfEhFrame(const ElfFile& file) {
  FunctionBounds bounds(file);
  if (bounds.UseSearchTable()) return bounds;
  if (const Section* section = file.FindSection(".eh_frame"))
    bounds.Scan(section->bytes, section->header.sh_addr, true);
  return bounds;
}

FunctionBounds FunctionBounds::OfDebugFrame(const ElfFile& file, std::string_view inflated_section) {
  FunctionBounds bounds(file);
  bounds.Scan(inflated_section, 0, false);
  return bounds;
}

bool FunctionBounds::UseSearchTable() {
  const Elf64_Phdr* segment = file_->FindSegment(PT_GNU_EH_FRAME);
  if (segment == nullptr) return false;
  const std::string_view header = BytesFrom(file_->BytesAt(segment->p_vaddr), 0, segment->p_filesz);
  if (!StartsWithBytes(header, {1, kRelative32, DW_EH_PE_udata4, DW_EH_PE_datarel | DW_EH_PE_sdata4})) return false;
  table_base_ = segment->p_vaddr;
  table_ = BytesFrom(header, 12, LoadAt<uint32_t>(header, 8) * kSearchEntrySize);
  if (!TableEntry(size() / 2)) table_ = {};
  return !table_.empty();
}

std::optional<AddressRange> FunctionBounds::TableEntry(size_t index) const {
  const uint64_t start = table_base_ + LoadAt<int32_t>(table_, index * kSearchEntrySize);
  const uint64_t fields = table_base_ + LoadAt<int32_t>(table_, index * kSearchEntrySize + 4) + 8;
  const std::string_view bytes = file_->BytesAt(fields);
  // The entry repeats the start. That confirms its encoding without a look at its CIE.
  if (fields + LoadAt<int32_t>(bytes, 0) != start) return std::nullopt;
  const bool wide = LoadAt<int32_t>(bytes, 4) == -1;  // the upper half of a 64-bit start, as -mcmodel=large gives
  return AddressRange{start, start + LoadAt<uint32_t>(bytes, wide ? 8 : 4)};
}

void FunctionBounds::Scan(std::string_view section, uint64_t address, bool eh_frame) {
  Elf_Data data{.d_buf = const_cast<char*>(section.data()), .d_type = ELF_T_BYTE, .d_size = section.size()};
  std::map<Dwarf_Off, uint8_t> encodings;
  Dwarf_CFI_Entry entry;
  for (Dwarf_Off at = 0, next = 0; dwarf_next_cfi(file_->header().e_ident, &data, eh_frame, at, &next, &entry) == 0;
       at = next) {
    if (dwarf_cfi_cie_p(&entry)) {
      encodings[at] = AddressEncoding(entry.cie);
      continue;
    }
    const uint8_t encoding = encodings[entry.fde.CIE_pointer];
    const auto fields = static_cast<size_t>(reinterpret_cast<const char*>(entry.fde.start) - section.data());
    uint64_t start = LoadEncoded(BytesFrom(section, fields), encoding);
    if (start == 0) continue;  // the linker discarded the function
    if ((encoding & 0x70) == DW_EH_PE_pcrel) start += address + fields;
    scanned_.push_back({start, start + LoadEncoded(BytesFrom(section, fields + EncodedSize(encoding)), encoding)});
  }
  std::ranges::sort(scanned_, {}, &AddressRange::start);
}

size_t FunctionBounds::size() const { return table_.size() / kSearchEntrySize + scanned_.size(); }

std::optional<AddressRange> FunctionBounds::Find(uint64_t address) const {
  const auto start_of = [&](size_t index) -> uint64_t {
    return table_.empty() ? scanned_[index].start : table_base_ + LoadAt<int32_t>(table_, index * kSearchEntrySize);
  };
  const auto indexes = std::views::iota(size_t{0}, size());
  const size_t low = std::ranges::upper_bound(indexes, address, {}, start_of) - indexes.begin();
  if (low == 0) return std::nullopt;
  const std::optional<AddressRange> found = table_.empty() ? scanned_[low - 1] : TableEntry(low - 1);
  return found && found->Contains(address) ? found : std::nullopt;
}

}  // namespace profd::elf
