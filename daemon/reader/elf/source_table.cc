#include "daemon/reader/elf/source_table.h"

#include <dwarf.h>

#include <algorithm>
#include <array>
#include <set>

#include "profd/base/clock.h"
#include "profd/base/file.h"

namespace profd::elf {
namespace {

constexpr size_t kMaxRowsOfFunction = 128;
constexpr size_t kMaxDigestRows = 50'000;
constexpr size_t kMaxDigestBytes = kMiB;
constexpr size_t kUnitsBetweenOpenings = 256;
constexpr size_t kMaxInlineHosts = 3;
constexpr size_t kMaxSourcePathSize = 1024;
constexpr uint64_t kFunctionAlignment = 16;
constexpr Duration kLongestHostSearch = std::chrono::seconds(2);

std::span<const std::string_view> SourceSections(bool lines) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"info", "abbrev", "str", "str_offsets", "addr", "ranges", "rnglists", "line_str", "line"});
  return std::span(kNames).first(kNames.size() - (lines ? 0 : 1));
}

std::string SourcePathIn(Dwarf_Die* unit, const char* path) {
  if (path == nullptr) return {};
  Dwarf_Attribute attribute;
  const char* directory = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
  const bool relative = path[0] != '/' && directory != nullptr && directory[0] == '/';
  return (relative ? std::string(directory) + '/' + path : std::string(path)).substr(0, kMaxSourcePathSize);
}

SourceFrame PositionOfCode(Dwarf_Die* unit, uint64_t address) {
  Dwarf_Line* line = dwarf_getsrc_die(unit, address);
  int number = 0;
  if (dwarf_lineno(line, &number) != 0) return {};
  return {.file = SourcePathIn(unit, dwarf_linesrc(line, nullptr, nullptr)), .line = static_cast<uint32_t>(number)};
}

uint32_t FirstLineOf(Dwarf_Die* function) {
  int line = 0;
  return dwarf_decl_line(function, &line) == 0 ? line : 0;
}

SourceFrame PositionOfCall(Dwarf_Die* unit, Dwarf_Die* call) {
  Dwarf_Attribute attribute;
  Dwarf_Word file = 0;
  Dwarf_Word line = 0;
  Dwarf_Files* files = nullptr;
  if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &file) != 0 ||
      dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line) != 0 ||
      dwarf_getsrcfiles(unit, &files, nullptr) != 0) {
    return {};
  }
  return {.file = SourcePathIn(unit, dwarf_filesrc(files, file, nullptr, nullptr)),
          .line = static_cast<uint32_t>(line)};
}

}  // namespace

uint64_t SourceTable::Cost(const ElfFile& file, const ElfFile* shared, bool lines) {
  const auto sections = SourceSections(lines);
  return InflatedSize(file, sections) + (shared == nullptr ? 0 : InflatedSize(*shared, sections));
}

SourceTable::SourceTable(const ElfFile& file, const ElfFile* shared, bool lines)
    : file_(file), lines_(lines), shared_file_(shared), walker_(file) {
  Open();
  if (dwarf_) IndexUnits();
}

// Doing so again frees what libdw has cached. The sections stay inflated.
void SourceTable::Open() {
  dwarf_.reset();
  function_ = 0;
  functions_.clear();
  names_.clear();
  if (shared_file_ != nullptr) shared_ = OpenDwarf(*shared_file_, SourceSections(lines_));
  dwarf_ = OpenDwarf(file_, SourceSections(lines_));
  if (dwarf_ && shared_) dwarf_setalt(dwarf_.get(), shared_.get());
}

std::vector<AddressRange> SourceTable::CodeOf(Dwarf_Die* die) const {
  std::vector<AddressRange> code;
  Dwarf_Addr base = 0;
  AddressRange range;
  for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &range.start, &range.end)) > 0;) {
    // What the linker discarded is put at 0 or 1, where a large function would overlap real ones.
    if (range.start > 1 && range.end > range.start) code.push_back(range);
  }
  return code;
}

// .debug_aranges would be quicker, but clang leaves it out, so it may list only some of the units.
void SourceTable::IndexUnits() {
  walker_.ForEachUnit(dwarf_.get(), [&](Dwarf_Die* unit) {
    const Dwarf_Off offset = dwarf_dieoffset(unit);
    for (const AddressRange& range : CodeOf(unit)) {
      Span* last = units_.empty() ? nullptr : &units_.back();
      if (last != nullptr && last->owner == offset && range.start - last->range.end < kFunctionAlignment) {
        last->range.end = range.end;
      } else {
        units_.push_back({range, offset});
      }
    }
    return true;
  });
  // Each unit that uses a template claims the one copy that the linker kept, which is the first unit's.
  std::ranges::stable_sort(units_, {}, [](const Span& span) { return span.range.start; });
  uint64_t covered = 0;
  std::erase_if(units_, [&](const Span& span) {
    const bool repeats = span.range.end <= covered;
    covered = std::max(covered, span.range.end);
    return repeats;
  });
  units_.shrink_to_fit();
}

const std::vector<SourceTable::Span>& SourceTable::FunctionsOf(Dwarf_Off unit) {
  const auto [entry, added] = functions_.try_emplace(unit);
  std::vector<Span>& functions = entry->second;
  Dwarf_Die root;
  if (!added || dwarf_offdie(dwarf_.get(), unit, &root) == nullptr) return functions;
  walker_.ForEachBelow(&root, [&](Dwarf_Die* die, size_t) {
    if (dwarf_tag(die) == DW_TAG_subprogram) {
      for (const AddressRange& range : CodeOf(die)) functions.push_back({range, dwarf_dieoffset(die)});
    }
    return true;  // a lambda's code may be described inside the function that holds it
  });
  std::ranges::stable_sort(functions, {}, [](const Span& span) { return span.range.start; });
  return functions;
}

void SourceTable::ReadFunction(Dwarf_Off function) {
  if (function_ == function) return;
  function_ = function;
  calls_.assign(1, {});
  call_spans_.clear();
  if (dwarf_offdie(dwarf_.get(), function, &calls_[0].die) == nullptr) return;
  Dwarf_Die root = calls_[0].die;
  std::vector<size_t> caller_at_depth = {0};
  walker_.ForEachBelow(&root, [&](Dwarf_Die* die, size_t depth) {
    const int tag = dwarf_tag(die);
    if (tag == DW_TAG_subprogram) return false;
    size_t call = caller_at_depth[depth];
    if (tag == DW_TAG_inlined_subroutine) {
      calls_.push_back({*die, call});
      call = calls_.size() - 1;
      for (const AddressRange& range : CodeOf(die)) call_spans_.push_back({range, call});
    }
    caller_at_depth.resize(depth + 1);
    caller_at_depth.push_back(call);
    return true;
  });
}

const std::string& SourceTable::NameOf(Dwarf_Die* die) {
  Dwarf_Die declaration = DeclarationOf(*die);
  const auto [entry, added] = names_.try_emplace(declaration.addr);
  if (added) entry->second = walker_.FunctionName(&declaration);
  return entry->second;
}

SourceRow SourceTable::RowAt(uint64_t address, AddressRange function) {
  SourceRow row{.range = lines_ ? AddressRange{address, address + 1} : function};
  size_t call = 0;
  for (const auto& [range, owner] : call_spans_) {
    if (range.Contains(address)) {
      row.range = row.range.Within(range);
      call = owner;
    } else {
      row.range =
          row.range.Within(range.end <= address ? AddressRange{range.end, UINT64_MAX} : AddressRange{0, range.start});
    }
  }
  Dwarf_Die unit;
  if (dwarf_diecu(&calls_[0].die, &unit, nullptr, nullptr) == nullptr) return row;
  SourceFrame frame = lines_ ? PositionOfCode(&unit, address) : SourceFrame{};
  for (; call != 0; call = calls_[call].caller) {
    frame.function = NameOf(&calls_[call].die);
    if (lines_) frame.start_line = FirstLineOf(&calls_[call].die);
    if (!frame.function.empty() && row.frames.size() + 1 < kMaxInlineDepth) row.frames.push_back(frame);
    frame = lines_ ? PositionOfCall(&unit, &calls_[call].die) : SourceFrame{};
  }
  if (lines_) frame.start_line = FirstLineOf(&calls_[0].die);
  row.frames.push_back(frame);
  return row;
}

std::vector<SourceRow> SourceTable::RowsAt(uint64_t address) {
  const Span* unit = RowHolding(units_, address);
  const Span* function = unit == nullptr ? nullptr : RowHolding(FunctionsOf(unit->owner), address);
  if (function == nullptr) {
    // Assembly has lines but no functions.
    Dwarf_Die die;
    if (!lines_ || unit == nullptr || dwarf_offdie(dwarf_.get(), unit->owner, &die) == nullptr) return {};
    return {{{address, address + 1}, {PositionOfCode(&die, address)}}};
  }
  ReadFunction(function->owner);
  if (lines_ || call_spans_.size() > kMaxRowsOfFunction) return {RowAt(address, function->range)};
  std::vector<SourceRow> rows;
  for (uint64_t at = function->range.start; at < function->range.end; at = rows.back().range.end) {
    rows.push_back(RowAt(at, function->range));
  }
  return rows;
}

void SourceTable::ForEachFunction(const std::function<bool(const Span&)>& visit) {
  std::set<Dwarf_Off> units;
  for (const Span& span : units_) units.insert(span.owner);
  size_t count = 0;
  for (const Dwarf_Off unit : units) {
    if (++count % kUnitsBetweenOpenings == 0) Open();
    for (const Span& function : FunctionsOf(unit)) {
      const Span* owner = RowHolding(units_, function.range.start);
      if (owner == nullptr || owner->owner != unit) continue;
      ReadFunction(function.owner);
      if (!visit(function)) return;
    }
  }
}

InlineDigest SourceTable::Digest() {
  InlineDigest digest{.calls = {{}}};
  std::map<std::string, uint32_t> names;
  std::map<std::pair<uint32_t, uint32_t>, uint32_t> calls;
  const auto number_of = [&](const std::vector<SourceFrame>& frames) {
    uint32_t caller = 0;
    for (size_t i = frames.size() - 1; i-- > 0;) {
      const auto [name, new_name] = names.try_emplace(frames[i].function, digest.names.size());
      if (new_name) digest.names.push_back(name->first);
      const auto [call, new_call] = calls.try_emplace({name->second, caller}, digest.calls.size());
      if (new_call) digest.calls.push_back({name->second, caller});
      caller = call->second;
    }
    return caller;
  };
  bool fits = true;
  ForEachFunction([&](const Span& function) {
    fits = function.range.end <= UINT32_MAX && digest.rows.size() + call_spans_.size() < kMaxDigestRows;
    for (uint64_t at = function.range.start; fits && !call_spans_.empty() && at < function.range.end;) {
      const SourceRow row = RowAt(at, function.range);
      at = row.range.end;
      if (row.frames.size() < 2) continue;
      digest.rows.push_back({static_cast<uint32_t>(row.range.start), static_cast<uint32_t>(at), number_of(row.frames)});
    }
    return fits;
  });
  std::ranges::sort(digest.rows, {}, &InlineDigest::Row::start);
  return fits && digest.MemoryBytes() <= kMaxDigestBytes ? digest : InlineDigest();
}

std::vector<std::string> SourceTable::HostsOfInlined(const std::function<bool(const std::string&)>& matches) {
  std::vector<std::string> hosts;
  const MonoTime deadline = MonoNow() + kLongestHostSearch;
  ForEachFunction([&](const Span&) {
    const auto is_match = [&](const Span& span) { return matches(NameOf(&calls_[span.owner].die)); };
    if (std::ranges::any_of(call_spans_, is_match) && std::ranges::count(hosts, NameOf(&calls_[0].die)) == 0) {
      hosts.push_back(NameOf(&calls_[0].die));
    }
    return hosts.size() < kMaxInlineHosts && MonoNow() < deadline;
  });
  return hosts;
}

}  // namespace profd::elf
