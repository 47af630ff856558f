#include "daemon/reader/elf/function_search.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <set>

#include "daemon/arch/arch.h"
#include "daemon/reader/elf/probe_plan.h"
#include "daemon/reader/elf/short_name.h"
#include "profd/base/file.h"
#include "profd/base/near_names.h"

namespace profd::elf {
namespace {

constexpr size_t kMaxMatches = 64;
constexpr size_t kMaxManagedHosts = 3;
constexpr uint64_t kMaxFunctionCode = 512 * kKiB;
constexpr ptrdiff_t kMaxLabelsInFunction = 256;

bool IsProcessStarter(std::string_view name) {
  constexpr std::array kNames{"fork", "_Fork", "vfork", "forkpty", "daemon", "system", "popen", "fexecve"};
  return name.starts_with("execv") || name.starts_with("execl") || name.starts_with("posix_spawn") ||
         std::ranges::count(kNames, name) > 0;
}

bool ImportsProcessStarter(const ElfFile& file) {
  const Section* table = file.FindSection(".dynsym");
  for (size_t at = 0; table != nullptr && at < table->bytes.size(); at += sizeof(Elf64_Sym)) {
    const auto symbol = LoadAt<Elf64_Sym>(table->bytes, at);
    if (symbol.st_shndx == SHN_UNDEF && IsProcessStarter(StringAt(file.LinkedBytes(*table), symbol.st_name)))
      return true;
  }
  return false;
}

// Assemblers list every label, so such a symbol may be a function, a place inside one, or data.
bool MayBeLabel(const Symbol& symbol) { return symbol.type == STT_NOTYPE && symbol.size == 0 && symbol.local; }

class FunctionSearch {
 public:
  FunctionSearch(const ElfFile& file, NameTable& names, const std::string& glob)
      : file_(file), names_(names), symbols_(names.symbols().symbols()), glob_(glob), near_(glob) {}

  FunctionMatches Run() {
    const bool linked_statically = file_.FindSegment(PT_INTERP) == nullptr;
    found_.starts_processes = ImportsProcessStarter(file_);
    for (const Symbol& symbol : symbols_) {
      if (IsColdPart(symbol.name())) cold_.push_back(&symbol);
      found_.starts_processes |= linked_statically && IsProcessStarter(symbol.name());
    }
    for (size_t i = 0; names_.runtime() != nullptr && i < names_.runtime()->size() && !found_.cut; ++i)
      Consider(names_.runtime()->At(i));
    // Ifuncs first, so that their resolvers and implementations are not taken for functions of their own.
    for (const bool indirect : {true, false}) {
      for (const Symbol& symbol : symbols_) {
        if (found_.cut || (symbol.type == STT_GNU_IFUNC) != indirect || IsColdPart(symbol.name())) continue;
        if (!(names_.runtime() != nullptr && names_.runtime()->FunctionAt(symbol.address))) Consider(symbol);
      }
    }
    if (found_.functions.empty()) found_.near_matches = near_.Best();
    return std::move(found_);
  }

  std::vector<ProbePoint> Exits(uint64_t entry) {
    return FollowExits(entry, [&](uint64_t address) {
      // A library calls what it exports through its PLT.
      if (const Symbol* own = names_.OwnTargetOfPlt(address)) address = own->address;
      FunctionCode code = CodeOf(address);
      // A jump can lead into the middle of a function.
      const auto part = code.sized ? std::nullopt : names_.FunctionAt(address);
      if (part && !part->walked) code.body = Code({address, part->range.end});
      return code;
    });
  }

 private:
  bool Matches(const std::string& name) {
    if (MatchesGlob(glob_, name)) return true;
    if (found_.functions.empty()) near_.Offer(name);
    return false;
  }

  CodeRange Code(AddressRange range) const {
    return {range.start, file_.FileOffsetOf(range.start).value_or(0),
            file_.CodeAt(range.start).substr(0, std::min(range.size(), kMaxFunctionCode))};
  }

  bool IsNew(uint64_t start) { return !file_.CodeAt(start).empty() && starts_.insert(start).second; }

  void Add(FunctionMatch match) {
    found_.cut = found_.functions.size() == kMaxMatches;
    if (!found_.cut) found_.functions.push_back(std::move(match));
  }

  void Consider(const RuntimeTable::Function& function) {
    const std::string name(function.name.substr(0, kMaxNameSize));
    const auto is_match = [&](std::string_view inlined) { return MatchesGlob(glob_, std::string(inlined)); };
    if (found_.inlined_into.size() < kMaxManagedHosts &&
        std::ranges::any_of(names_.runtime()->InlinedInto(function), is_match)) {
      found_.inlined_into.push_back(name);
    }
    if (!Matches(name)) return;
    const std::optional<AddressRange> code = names_.runtime()->OwnCode(function);
    if (!IsNew(function.range.start)) return;
    Add({.name = name, .plans = {PlanProbes({Code(code.value_or(function.range))})}, .managed = code.has_value()});
  }

  void Consider(const Symbol& symbol) {
    const std::string spelling(symbol.name());
    const std::string name = ShortName(spelling);
    if (!Matches(name) && !MatchesGlob(glob_, spelling)) return;
    const Symbol* host = MayBeLabel(symbol) ? FunctionAround(symbol.address) : nullptr;
    if ((host != nullptr && spelling != glob_) || !IsNew(symbol.address)) return;
    if (host != nullptr) {
      Add({name, {{.problem = fmt::format("it is a label inside the function {}", ShortName(host->name()))}}});
    } else if (spelling != glob_ && MayBeData(symbol)) {
      Add({name,
           {{.problem = "it has no type, and a probe would corrupt it if it is data; if not, give its exact name"}}});
    } else if (symbol.type == STT_GNU_IFUNC) {
      Add({.name = name, .plans = PlanImplementations(symbol.address), .indirect = true});
    } else {
      Add({ShortName(names_.symbols().StartingAt(symbol.address)->name()), {PlanProbes(CodeOf(symbol.address))}});
    }
  }

  auto SymbolsAt(uint64_t address) const { return std::ranges::equal_range(symbols_, address, {}, &Symbol::address); }

  bool IsKnownStart(uint64_t address) {
    const auto part = names_.FunctionAt(address);
    return (part && part->function == address) ||
           std::ranges::any_of(SymbolsAt(address), [](const Symbol& symbol) { return symbol.type != STT_NOTYPE; });
  }

  bool MayBeData(const Symbol& symbol) {
    return std::ranges::all_of(SymbolsAt(symbol.address), MayBeLabel) || !IsKnownStart(symbol.address);
  }

  // The function that runs through a label, if there is one.
  const Symbol* FunctionAround(uint64_t label) {
    const auto here = SymbolsAt(label);
    if (!std::ranges::all_of(here, MayBeLabel)) return nullptr;
    const Symbol* host = nullptr;
    for (auto before = here.begin(); before != symbols_.begin() && here.begin() - before < kMaxLabelsInFunction;) {
      --before;
      if (label < before->address + before->size || Reaches(CodeOf(before->address), label)) host = &*before;
      if (!MayBeLabel(*before)) break;
    }
    return host;
  }

  FunctionCode CodeOf(uint64_t start) {
    uint64_t size = 0;
    for (const Symbol& alias : SymbolsAt(start)) size = std::max<uint64_t>(size, alias.size);
    if (const auto part = size == 0 ? names_.FunctionAt(start) : std::nullopt; part && !part->walked) {
      size = part->range.start == start ? part->range.size() : 0;
    }
    const auto next = std::find_if_not(SymbolsAt(start).end(), symbols_.end(), MayBeLabel);
    const uint64_t limit = next == symbols_.end() ? UINT64_MAX : next->address;
    FunctionCode code{.body = Code({start, size > 0 ? start + size : limit}),
                      .sized = size > 0 && size <= kMaxFunctionCode};
    for (const Symbol* part : cold_) {
      const std::string_view owner = part->name().substr(0, part->name().rfind(".cold"));
      if (std::ranges::count(SymbolsAt(start), owner, &Symbol::name) == 0) continue;
      code.cold_parts.push_back(Code({part->address, part->address + part->size}));
    }
    return code;
  }

  std::vector<ProbePlan> PlanImplementations(uint64_t resolver) {
    std::optional<uint64_t> choice;
    file_.FindRelocation([&](const Elf64_Rela& relocation, const Section&) {
      if (ELF64_R_TYPE(relocation.r_info) == arch::kIndirectRelocation &&
          relocation.r_addend == static_cast<int64_t>(resolver)) {
        choice = relocation.r_offset;
      }
      return choice.has_value();
    });
    std::vector<ProbePlan> plans;
    for (const uint64_t address : AddressesTakenBy(CodeOf(resolver))) {
      if (file_.CodeAt(address).empty() || !IsKnownStart(address) || plans.size() == kMaxMatches) continue;
      starts_.insert(address);
      plans.push_back(PlanProbes(CodeOf(address)));
      plans.back().choice_at = choice ? *choice - address : 0;
    }
    // A lone candidate that nothing can confirm is only the fallback.
    if (plans.size() < (choice ? 1 : 2))
      return {{.problem = "it is an ifunc that finds its code elsewhere, such as in the kernel's vDSO"}};
    return plans;
  }

  const ElfFile& file_;
  NameTable& names_;
  const std::vector<Symbol>& symbols_;
  const std::string& glob_;
  NearNames near_;
  FunctionMatches found_;
  std::set<uint64_t> starts_;
  std::vector<const Symbol*> cold_;
};

}  // namespace

bool MatchesGlob(const std::string& glob, const std::string& name) {
  return name == glob || fnmatch(glob.c_str(), name.c_str(), glob.starts_with("@(") ? FNM_EXTMATCH : 0) == 0;
}

FunctionMatches SearchFunctions(const ElfFile& file, NameTable& names, const std::string& glob) {
  return FunctionSearch(file, names, glob).Run();
}

FunctionMatches ExitsFrom(const ElfFile& file, NameTable& names, uint64_t file_offset) {
  const Elf64_Phdr* segment = file.CodeSegmentAtOffset(file_offset);
  if (segment == nullptr) return {};
  std::vector<ProbePoint> exits =
      FunctionSearch(file, names, "").Exits(file_offset - segment->p_offset + segment->p_vaddr);
  FunctionMatches matches;
  if (!exits.empty()) matches.functions.emplace_back().plans.emplace_back().points = std::move(exits);
  return matches;
}

FunctionMatches PointAtOffset(const ElfFile& file, uint64_t file_offset) {
  const auto point = PointAt(file_offset, BytesFrom(file.bytes(), file_offset));
  return point ? FunctionMatches{{{.plans = {{.points = {*point}}}}}} : FunctionMatches{};
}

}  // namespace profd::elf
