#include "daemon/runtime/go/tables/go_table.h"

#include <algorithm>

#include "daemon/arch/arch.h"

namespace profd::runtime::go {
namespace {

// Offsets in GoFunction::record.
constexpr size_t kGoNameField = 0;
constexpr size_t kGoStackField = 12;
constexpr size_t kGoFileField = 16;
constexpr size_t kGoLineField = 20;
constexpr size_t kGoTableCountField = 24;
constexpr size_t kGoUnitField = 28;
constexpr size_t kGoStartLineField = 32;  // since Go 1.20

constexpr uint8_t kGoWritesStackPointer = 2;
constexpr uint32_t kGoInlineIndexTable = 2;
constexpr uint8_t kGoInlineTreeData = 3;
constexpr size_t kGoWord = 8;
// In words, within the runtime's moduledata.
constexpr size_t kGoModuleText = 22;
// gofunc is at 38 in Go 1.18, at 40 from 1.20 and at 43 from 1.27, and the table's header does not change with it.
constexpr size_t kGoFirstFunctionData = 38;
constexpr size_t kGoLastFunctionData = 56;
constexpr size_t kMaxGoValues = 100'000;

// The moduledata starts with pointers to the table's header and to its names.
std::optional<uint64_t> FindGoModule(const elf::ElfFile& file, uint64_t table, uint64_t names) {
  for (const std::string_view name : {".go.module", ".noptrdata"}) {
    const elf::Section* section = file.FindSection(name);
    for (size_t at = 0; section != nullptr && at < section->bytes.size(); at += kGoWord) {
      if (elf::LoadAt<uint64_t>(section->bytes, at) == table &&
          elf::LoadAt<uint64_t>(section->bytes, at + kGoWord) == names) {
        return section->header.sh_addr + at;
      }
    }
  }
  std::optional<uint64_t> module;
  file.FindRelocation([&](const Elf64_Rela& relocation, const elf::Section&) {
    if (static_cast<uint64_t>(relocation.r_addend) != table) return false;
    if (file.PointerAt(relocation.r_offset + kGoWord) == names) module = relocation.r_offset;
    return module.has_value();
  });
  return module;
}

}  // namespace

std::unique_ptr<elf::RuntimeTable> GoTable::Find(const elf::ElfFile& file) {
  GoTable table(file);
  for (const std::string_view name : {".gopclntab", ".data.rel.ro.gopclntab"}) {
    const elf::Section* section = file.FindSection(name);
    if (section != nullptr && table.ReadHeader(section->header.sh_addr)) return std::make_unique<GoTable>(table);
  }
  // An external linker merges the table of a position-independent program into this section.
  const elf::Section* merged = file.FindSection(".data.rel.ro");
  if (merged == nullptr || file.FindSection(".go.buildinfo") == nullptr) return nullptr;
  for (size_t at = 0; at < merged->bytes.size(); at += kGoWord) {
    if (elf::LoadAt<uint32_t>(merged->bytes, at) >= 0xfffffff0 && table.ReadHeader(merged->header.sh_addr + at))
      return std::make_unique<GoTable>(table);
  }
  return nullptr;
}

bool GoTable::ReadHeader(uint64_t address) {
  const std::string_view table = file_->BytesAt(address);
  if (!elf::StartsWithBytes(table, {elf::kAnyByte, 0xff, 0xff, 0xff, 0, 0, arch::kInstructionAlignment, kGoWord}))
    return false;
  const auto magic = elf::LoadAt<uint8_t>(table, 0);
  if (magic != 0xfa && magic != 0xf0 && magic != 0xf1) return false;
  version_ = Version::k116;
  if (magic != 0xfa) version_ = magic == 0xf0 ? Version::k118 : Version::k120;

  const size_t first_offset = (version_ == Version::k116 ? 3 : 4) * kGoWord;
  size_t at = first_offset;
  for (std::string_view* part : {&names_, &units_, &file_names_, &values_, &functions_}) {
    *part = elf::BytesFrom(table, elf::LoadAt<uint64_t>(table, at));
    at += kGoWord;
  }
  count_ = elf::LoadAt<uint64_t>(table, kGoWord);
  if (count_ == 0 || count_ >= functions_.size() / kGoWord) return false;
  if (version_ != Version::k116) {
    const auto module = FindGoModule(*file_, address, address + elf::LoadAt<uint64_t>(table, first_offset));
    text_ = file_->PointerAt(module ? *module + kGoModuleText * kGoWord : address + 3 * kGoWord);
    if (text_ == 0) return false;
    FindFunctionData(module.value_or(0));
  }
  return !file_->CodeAt(EntryOf(0)).empty();
}

void GoTable::FindFunctionData(uint64_t module) {
  for (size_t word = kGoFirstFunctionData; module != 0 && word <= kGoLastFunctionData; ++word) {
    function_data_ = file_->PointerAt(module + word * kGoWord);
    if (InlineTreesFit()) return;
  }
  function_data_ = 0;
  understood_ = false;
}

// Every program has the runtime's functions first, and much is inlined into those.
bool GoTable::InlineTreesFit() const {
  constexpr size_t kEnoughCalls = 64;
  constexpr size_t kMostFunctions = 2048;
  size_t calls = 0;
  size_t of_first = 0;  // zeros pass for calls of the first function
  for (size_t i = 0; i < std::min(count_, kMostFunctions) && calls < kEnoughCalls; ++i) {
    const GoFunction function = At(i);
    for (const GoValue& index : Values(function, InlineIndexTable(function))) {
      if (index.value < 0) continue;
      const std::optional<InlinedCall> call = InlinedCallAt(function, index.value);
      if (!call) return false;
      ++calls;
      if (call->name.data() == names_.data()) ++of_first;
    }
  }
  return 2 * of_first <= calls;
}

uint64_t GoTable::EntryOf(size_t index) const {
  if (version_ == Version::k116) return elf::LoadAt<uint64_t>(functions_, index * 2 * kGoWord);
  return text_ + elf::LoadAt<uint32_t>(functions_, index * kGoWord);
}

size_t GoTable::FixedFieldsSize() const { return version_ == Version::k120 ? 40 : 36; }

GoFunction GoTable::At(size_t index) const {
  const uint64_t fields = version_ == Version::k116
                              ? elf::LoadAt<uint64_t>(functions_, (index * 2 + 1) * kGoWord) + kGoWord
                              : uint64_t{elf::LoadAt<uint32_t>(functions_, index * kGoWord + 4)} + 4;
  GoFunction function{.range = {EntryOf(index), EntryOf(index + 1)}, .record = elf::BytesFrom(functions_, fields)};
  function.name = elf::StringAt(names_, elf::LoadAt<uint32_t>(function.record, kGoNameField));
  return function;
}

bool GoTable::WritesStackPointer(const GoFunction& function) const {
  return (elf::LoadAt<uint8_t>(function.record, FixedFieldsSize() - 3) & kGoWritesStackPointer) != 0;
}

std::optional<elf::AddressRange> GoTable::OwnCode(const GoFunction& function) const {
  const std::vector<GoValue> depths = StackDepths(function);
  if (depths.empty()) return std::nullopt;
  return elf::AddressRange{function.range.start, depths.back().range.end};
}

std::optional<GoFunction> GoTable::FunctionAt(uint64_t address) const {
  size_t low = 0;
  for (size_t high = count_; high - low > 1;) {
    const size_t middle = (low + high) / 2;
    (EntryOf(middle) <= address ? low : high) = middle;
  }
  const GoFunction function = At(low);
  return function.range.Contains(address) ? std::optional(function) : std::nullopt;
}

// Pairs of varints: a zigzag change of the value, and for how many of the smallest instruction it then holds.
std::vector<GoValue> GoTable::Values(const GoFunction& function, uint32_t table) const {
  std::vector<GoValue> values;
  std::string_view bytes = table == 0 ? std::string_view() : elf::BytesFrom(values_, table);
  uint32_t value = UINT32_MAX;
  for (uint64_t at = function.range.start; !bytes.empty() && at < function.range.end && values.size() < kMaxGoValues;) {
    const auto change = static_cast<uint32_t>(elf::TakeVarint(bytes));
    if (change == 0 && !values.empty()) break;
    value += (change & 1) != 0 ? ~(change >> 1) : change >> 1;
    const uint64_t end = at + std::min(elf::TakeVarint(bytes) * arch::kInstructionAlignment, function.range.end - at);
    values.push_back({{at, end}, static_cast<int32_t>(value)});
    at = end;
  }
  return values;
}

GoValue GoTable::ValueAt(const GoFunction& function, uint32_t table, uint64_t address) const {
  for (const GoValue& value : Values(function, table)) {
    if (value.range.Contains(address)) return value;
  }
  return {table == 0 ? function.range : elf::AddressRange{address, address + 1}};
}

std::vector<GoValue> GoTable::StackDepths(const GoFunction& function) const {
  return Values(function, elf::LoadAt<uint32_t>(function.record, kGoStackField));
}

uint32_t GoTable::InlineIndexTable(const GoFunction& function) const {
  if (elf::LoadAt<uint32_t>(function.record, kGoTableCountField) <= kGoInlineIndexTable) return 0;
  return elf::LoadAt<uint32_t>(function.record, FixedFieldsSize() + kGoInlineIndexTable * sizeof(uint32_t));
}

std::string_view GoTable::InlineTree(const GoFunction& function) const {
  if (elf::LoadAt<uint8_t>(function.record, FixedFieldsSize() - 1) <= kGoInlineTreeData) return {};
  const uint64_t data =
      FixedFieldsSize() + elf::LoadAt<uint32_t>(function.record, kGoTableCountField) * sizeof(uint32_t);
  if (version_ == Version::k116) {
    return file_->BytesAt(elf::LoadAt<uint64_t>(function.record, data + data % kGoWord + kGoInlineTreeData * kGoWord));
  }
  const auto offset = elf::LoadAt<uint32_t>(function.record, data + kGoInlineTreeData * sizeof(uint32_t));
  return function_data_ == 0 || offset == UINT32_MAX ? std::string_view() : file_->BytesAt(function_data_ + offset);
}

std::optional<GoTable::InlinedCall> GoTable::InlinedCallAt(const GoFunction& function, int32_t index) const {
  const bool compact = version_ == Version::k120;
  const uint64_t position = static_cast<uint64_t>(index) * (compact ? 16 : 20) + (compact ? 4 : 12);
  const std::string_view call = elf::BytesFrom(InlineTree(function), position);
  const auto name = elf::LoadAt<uint32_t>(call, 0);
  const uint64_t call_address = function.range.start + elf::LoadAt<uint32_t>(call, 4);
  const bool starts_a_name = !call.empty() && name < names_.size() && (name == 0 || names_[name - 1] == '\0');
  if (!starts_a_name || !function.range.Contains(call_address)) return std::nullopt;
  return InlinedCall{elf::StringAt(names_, name), call_address, compact ? elf::LoadAt<uint32_t>(call, 8) : 0};
}

elf::SourceFrame GoTable::PositionAt(const GoFunction& function, uint64_t address) const {
  const int32_t file = ValueAt(function, elf::LoadAt<uint32_t>(function.record, kGoFileField), address).value;
  const int32_t line = ValueAt(function, elf::LoadAt<uint32_t>(function.record, kGoLineField), address).value;
  if (file < 0 || line < 0) return {};
  const uint64_t slot = uint64_t{elf::LoadAt<uint32_t>(function.record, kGoUnitField)} + file;
  return {.file = std::string(elf::StringAt(file_names_, elf::LoadAt<uint32_t>(units_, slot * sizeof(uint32_t)))),
          .line = static_cast<uint32_t>(line)};
}

elf::SourceRow GoTable::SourceAt(uint64_t address, bool lines) const {
  elf::SourceRow row{.range = {address, address + 1}};
  const std::optional<GoFunction> function = FunctionAt(address);
  if (!function) return row;
  for (uint64_t at = address; row.frames.size() + 1 < elf::kMaxInlineDepth;) {
    const GoValue index = ValueAt(*function, InlineIndexTable(*function), at);
    if (!lines && row.frames.empty()) row.range = index.range;
    row.frames.push_back(lines ? PositionAt(*function, at) : elf::SourceFrame{});
    if (index.value < 0) {
      if (lines && version_ == Version::k120) {
        row.frames.back().start_line = elf::LoadAt<uint32_t>(function->record, kGoStartLineField);
      }
      return row;
    }
    const std::optional<InlinedCall> call = InlinedCallAt(*function, index.value);
    if (!call) {
      row.frames.emplace_back();  // after a frame with no name, so that the loss shows
      return row;
    }
    row.frames.back().function = call->name;
    if (lines) row.frames.back().start_line = call->start_line;
    at = call->call_address;
  }
  row.frames.clear();
  return row;
}

std::vector<std::string_view> GoTable::InlinedInto(const GoFunction& function) const {
  std::vector<std::string_view> names;
  for (const GoValue& index : Values(function, InlineIndexTable(function))) {
    if (const auto call = index.value < 0 ? std::nullopt : InlinedCallAt(function, index.value)) {
      names.push_back(call->name);
    }
  }
  return names;
}

}  // namespace profd::runtime::go
