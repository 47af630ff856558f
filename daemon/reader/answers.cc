#include "daemon/reader/answers.h"

#include "daemon/reader/elf/function_search.h"
#include "daemon/reader/runtime_tables.h"

namespace profd::reader {
namespace {

constexpr uint64_t kWorthDigesting = 256 * kKiB;
constexpr size_t kQuestionsBetweenReleases = 32;

// Each segment has its own distance between file offsets and addresses.
class SegmentView {
 public:
  static std::optional<SegmentView> At(const elf::ElfFile& file, uint64_t offset) {
    const Elf64_Phdr* segment = file.CodeSegmentAtOffset(offset - file.base());
    return segment == nullptr ? std::nullopt : std::optional(SegmentView(*segment, file.base()));
  }

  uint64_t Address(uint64_t offset) const { return offset + distance_; }
  uint64_t Offset(uint64_t address) const { return address - distance_; }
  elf::AddressRange Offsets(elf::AddressRange range) const {
    range = range.Within(addresses_);
    return range.start < range.end ? elf::AddressRange{Offset(range.start), Offset(range.end)} : elf::AddressRange{};
  }

 private:
  SegmentView(const Elf64_Phdr& segment, uint64_t base)
      : addresses_{segment.p_vaddr, segment.p_vaddr + segment.p_filesz},
        distance_(segment.p_vaddr - segment.p_offset - base) {}

  elf::AddressRange addresses_;
  uint64_t distance_;
};

template <typename Row>
bool AnyRowHolds(const std::vector<Row>& rows, uint64_t offset) {
  return std::ranges::any_of(rows, [&](const Row& row) { return row.range.Contains(offset); });
}

}  // namespace

bool IsAboutSource(Request::Kind kind) {
  return kind == Request::Kind::kSource || kind == Request::Kind::kKernelSource || kind == Request::Kind::kInlinedInto;
}

Answers::Answers(elf::ElfFile main, std::optional<elf::ElfFile> debug, std::optional<elf::ElfFile> shared, bool lines)
    : main_(std::move(main)), debug_(std::move(debug)), shared_(std::move(shared)), lines_(lines) {}

elf::UnwindTable& Answers::Code() {
  if (code_) return *code_;
  runtime_ = FindRuntimeTable(main_);
  return code_.emplace(elf::ElfPair{main_, debug_ ? &*debug_ : nullptr}, runtime_.get());
}

elf::NameTable& Answers::Names() {
  return names_ ? *names_ : names_.emplace(elf::ElfPair{main_, debug_ ? &*debug_ : nullptr}, Code());
}

elf::SourceTable& Answers::Source() {
  return source_ ? *source_ : source_.emplace(DwarfFile(), shared_ ? &*shared_ : nullptr, lines_);
}

uint64_t Answers::Cost(const Request& request) const {
  if (source_ || !IsAboutSource(request.kind)) return 0;
  return elf::SourceTable::Cost(DwarfFile(), shared_ ? &*shared_ : nullptr, lines_);
}

bool Answers::Holds(uint64_t offset) const { return SegmentView::At(main_, offset).has_value(); }

void Answers::ReleasePages() const {
  main_.ReleasePages();
  if (debug_) debug_->ReleasePages();
  if (shared_) shared_->ReleasePages();
}

NamedRange Answers::NameAt(uint64_t address) {
  elf::NameRow name = Names().Find(address);
  if (build_.empty()) build_ = main_.Build();
  NamedRange named{.row = {name.range}, .function = name.function, .build = build_};
  if (runtime_ && runtime_->FunctionAt(address)) {
    named.row = runtime_->SourceAt(address, lines_);
    named.row.range = named.row.range.Within(name.range);
  } else {
    named.has_source = elf::FindDwarfSection(DwarfFile(), "info") != nullptr && main_.PltAt(address) == nullptr;
  }
  if (named.row.frames.empty()) named.row.frames.emplace_back();
  named.row.frames.back().function = std::move(name.name);
  return named;
}

void Answers::AnswerTables(const Request& request, Reply& reply) {
  if (!request.symbols.empty()) reply.exports = elf::FindExports(main_, request.symbols);
  size_t questions = 0;
  for (const uint64_t offset : request.rule_positions) {
    if (++questions % kQuestionsBetweenReleases == 0) ReleasePages();
    const auto segment = SegmentView::At(main_, offset);
    if (!segment || AnyRowHolds(reply.rules, offset)) continue;
    for (elf::UnwindRow& row : Code().RowsAt(segment->Address(offset))) {
      reply.rules.push_back({segment->Offsets(row.range), std::move(row.rule)});
    }
  }
  for (const uint64_t offset : request.positions) {
    if (++questions % kQuestionsBetweenReleases == 0) ReleasePages();
    const auto segment = SegmentView::At(main_, offset);
    if (!segment) continue;
    NamedRange& named = reply.names.emplace_back(NameAt(segment->Address(offset)));
    named.row.range = segment->Offsets(named.row.range);
    named.function = segment->Offset(named.function);
  }
  if (names_ && !names_->symbols().complete() && !runtime_) reply.flaw = Flaw::kStripped;
  if (runtime_ && !runtime_->understood()) reply.flaw = Flaw::kUnknownTables;
  if (main_.IsTruncated()) reply.flaw = Flaw::kTruncated;
}

elf::InlineDigest Answers::DigestByOffset() {
  elf::InlineDigest digest = Source().Digest();
  for (elf::InlineDigest::Row& row : digest.rows) {
    const uint64_t offset = main_.FileOffsetOf(row.start).value_or(UINT32_MAX);
    const uint64_t end = offset + (row.end - row.start);
    row = end > UINT32_MAX
              ? elf::InlineDigest::Row{}
              : elf::InlineDigest::Row{static_cast<uint32_t>(offset), static_cast<uint32_t>(end), row.call};
  }
  std::ranges::sort(digest.rows, {}, &elf::InlineDigest::Row::start);
  return digest;
}

void Answers::AnswerSource(const Request& request, Reply& reply) {
  // To open glibc's compressed DWARF takes 45 ms and 11 MB, and every process has new questions about it now and then.
  if (!lines_ && main_.base() == 0 && Cost(request) > kWorthDigesting) reply.digest = DigestByOffset();
  if (reply.digest) return;
  for (const uint64_t offset : request.positions) {
    const auto segment = SegmentView::At(main_, offset);
    if (!segment || AnyRowHolds(reply.sources, offset)) continue;
    for (elf::SourceRow& row : Source().RowsAt(segment->Address(offset))) {
      reply.sources.push_back({segment->Offsets(row.range), std::move(row.frames)});
    }
    ReleasePages();
  }
}

void Answers::AnswerKernelSource(const Request& request, Reply& reply) {
  if (!kernel_symbols_) {
    for (const elf::Symbol& symbol : kernel_symbols_.emplace(elf::ElfPair{main_}).symbols()) {
      kernel_symbols_by_name_.push_back(&symbol);
    }
    std::ranges::sort(kernel_symbols_by_name_, {}, &elf::Symbol::name);
  }
  reply.sources.resize(std::min(request.symbols.size(), request.positions.size()));
  for (size_t i = 0; i < reply.sources.size(); ++i) {
    const auto named =
        std::ranges::equal_range(kernel_symbols_by_name_, std::string_view(request.symbols[i]), {}, &elf::Symbol::name);
    // Of several static functions with one name, nothing tells which is meant.
    if (named.size() != 1 || request.positions[i] >= named[0]->size) continue;
    const uint64_t address = named[0]->address + request.positions[i];
    for (elf::SourceRow& row : Source().RowsAt(address)) {
      if (row.range.Contains(address)) reply.sources[i].frames = std::move(row.frames);
    }
    ReleasePages();
  }
}

void Answers::Answer(const Request& request, Reply& reply) {
  if (request.kind == Request::Kind::kTables) AnswerTables(request, reply);
  if (request.kind == Request::Kind::kSource) AnswerSource(request, reply);
  if (request.kind == Request::Kind::kKernelSource) AnswerKernelSource(request, reply);
  if (request.kind == Request::Kind::kFunctions) reply.matches = elf::SearchFunctions(main_, Names(), request.text);
  if (request.kind == Request::Kind::kProbePoint) reply.matches = elf::PointAtOffset(main_, request.positions.at(0));
  if (request.kind == Request::Kind::kExits) reply.matches = elf::ExitsFrom(main_, Names(), request.positions.at(0));
  if (request.kind == Request::Kind::kInlinedInto) {
    reply.matches.inlined_into =
        Source().HostsOfInlined([&](const std::string& name) { return elf::MatchesGlob(request.text, name); });
  }
}

}  // namespace profd::reader
