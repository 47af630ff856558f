#include "daemon/reader/elf/unwind_table.h"

#include <utility>

#include "daemon/reader/elf/known_stubs.h"
#include "daemon/reader/elf/machine_code.h"

namespace profd::elf {
namespace {

// Compilers describe a function every few hundred bytes. Files with far fewer were built without tables.
constexpr uint64_t kMaxCodePerDescription = 4096;
constexpr uint64_t kSmallCode = uint64_t{1} << 20;
// Walking would give up long before the end of more. Such programs, as Chromium is, have frame pointers.
constexpr uint64_t kMaxCodeToWalk = uint64_t{4} << 20;

uint64_t CodeSize(const ElfFile& file) {
  uint64_t size = 0;
  for (const Elf64_Phdr& segment : file.segments()) {
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0) size += segment.p_filesz;
  }
  return size;
}

}  // namespace

UnwindTable::UnwindTable(const ElfPair& files, const RuntimeTable* runtime)
    : files_(files), runtime_(runtime), entry_(EntryCode(files.main)), eh_frame_(CfiTable::OfEhFrame(files.main)) {}

const CfiTable* UnwindTable::CfiAt(uint64_t address) {
  if (eh_frame_ && eh_frame_->functions().Find(address)) return &*eh_frame_;
  if (!std::exchange(debug_frame_read_, true)) {
    debug_frame_ = CfiTable::OfDebugFrame(files_.main);
    if (!debug_frame_ && files_.debug != nullptr) debug_frame_ = CfiTable::OfDebugFrame(*files_.debug);
  }
  return debug_frame_ && debug_frame_->functions().Find(address) ? &*debug_frame_ : nullptr;
}

const BareCode& UnwindTable::Bare() {
  if (bare_) return *bare_;
  // In a large and well described file, the rest is a runtime's own code, which need not keep the calling convention.
  const size_t described = eh_frame_ ? eh_frame_->functions().size() : 0;
  const uint64_t size = CodeSize(files_.main);
  const bool whole =
      runtime_ == nullptr && size < kMaxCodeToWalk && (size < kSmallCode || described < size / kMaxCodePerDescription);
  const FunctionStarts starts = whole ? AllStarts(files_) : HandWrittenStarts(files_);
  return bare_.emplace(files_.main, starts, [&](uint64_t address) {
    return (runtime_ != nullptr && runtime_->FunctionAt(address)) || CfiAt(address) != nullptr ||
           files_.main.PltAt(address) != nullptr;
  });
}

std::vector<UnwindRow> UnwindTable::RowsAt(uint64_t address) {
  if (const auto function = runtime_ != nullptr ? runtime_->FunctionAt(address) : std::nullopt) {
    std::vector<UnwindRow> rows = runtime_->RowsAt(*function, address);
    if (!rows.empty()) return rows;
  }
  if (const CfiTable* cfi = CfiAt(address)) {
    const std::optional<AddressRange> function = cfi->functions().Find(address);
    if (entry_ && function && function->start == entry_->start) return {{*function, OutermostRule()}};
    const AddressRange code = function.value_or(AddressRange{});
    if (auto rule = RuleInPlaceOfCfi(files_.main.CodeAt(code.start).substr(0, code.size()))) return {{code, *rule}};
    return cfi->RowsAt(address);
  }
  if (entry_ && entry_->Contains(address)) return {{{address, address + 1}, OutermostRule()}};
  if (auto rows = PltRows(files_.main, address); !rows.empty()) return rows;
  if (auto rows = SystemCallStubRows(files_.main, address); !rows.empty()) return rows;
  if (const WalkedRow* row = Bare().Find(address)) return {{row->range, row->state.Rule()}};
  return {};
}

std::optional<FunctionPart> UnwindTable::FunctionAt(uint64_t address) {
  const CfiTable* cfi = CfiAt(address);
  if (const auto range = cfi != nullptr ? cfi->functions().Find(address) : std::nullopt) {
    return FunctionPart{range->start, *range};
  }
  if (entry_ && entry_->Contains(address)) return FunctionPart{entry_->start, {address, address + 1}};
  if (const WalkedRow* row = Bare().Find(address)) return FunctionPart{row->function, row->range, /*walked=*/true};
  return std::nullopt;
}

}  // namespace profd::elf
