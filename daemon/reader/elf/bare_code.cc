#include "daemon/reader/elf/bare_code.h"

#include <algorithm>
#include <set>
#include <utility>

#include "daemon/reader/elf/machine_code.h"
#include "daemon/reader/elf/symbol_table.h"

namespace profd::elf {
namespace {

// About a second's work, and a few MiB of rows.
constexpr size_t kMaxWalkedInstructions = 1'000'000;
constexpr size_t kMaxLoaderStarts = 64;
constexpr uint64_t kMaxDistanceToLabel = 4096;

struct KnownStarts {
  std::set<uint64_t> certain;
  std::set<uint64_t> possible;
};

// Refers to its arguments, and so sees the starts that are found later.
KnownFunctions FunctionsAmong(const KnownStarts& known, const FunctionStarts& seeds,
                              const std::function<bool(uint64_t)>& has_rules) {
  const auto end_of = [&](uint64_t start) {
    if (const auto sized = seeds.ends.find(start); sized != seeds.ends.end()) return sized->second;
    const auto next = known.certain.upper_bound(start);
    return next == known.certain.end() ? UINT64_MAX : *next;
  };
  return {.claims = [&](uint64_t at) { return known.certain.contains(at) || has_rules(at); }, .end_of = end_of};
}

KnownStarts DiscoverStarts(const ElfFile& file, const FunctionStarts& seeds,
                           const std::function<bool(uint64_t)>& has_rules) {
  KnownStarts known;
  std::vector<uint64_t> queue;
  const auto add = [&](const std::vector<uint64_t>& addresses, std::set<uint64_t>& to) {
    for (const uint64_t address : addresses) {
      const bool is_new = !known.certain.contains(address) && !known.possible.contains(address);
      if (file.CodeAt(address).empty() || has_rules(address)) continue;
      to.insert(address);
      if (is_new) queue.push_back(address);
    }
  };
  add(seeds.certain, known.certain);
  add(seeds.possible, known.possible);
  const KnownFunctions functions = FunctionsAmong(known, seeds, has_rules);
  for (size_t next = 0, work = 0; next < queue.size() && work < kMaxWalkedInstructions; ++next) {
    const FunctionWalk walk = WalkFunction(file, queue[next], functions);
    work += walk.instructions;
    // What an unproven start seems to call may be the misreading of data.
    add(walk.callees, walk.consistent || known.certain.contains(queue[next]) ? known.certain : known.possible);
    add(walk.addresses_taken, known.possible);
  }
  return known;
}

// Whether the code at `from`, read straight on, runs into `label`.
bool RunsInto(const ElfFile& file, uint64_t from, uint64_t label) {
  if (label - from > kMaxDistanceToLabel) return false;
  bool runs = false;
  while (from < label) {
    const std::optional<Instruction> instruction = DecodeInstruction(file.CodeAt(from), from);
    if (!instruction) return false;
    if (instruction->flow != Instruction::Flow::kPadding) runs = !instruction->EndsPath();
    from += instruction->size;
  }
  return runs && from == label;
}

// A symbol with neither type nor size may be a function, data, or a label inside a function, as NASM's "name.loop" is.
void AddSizeless(const ElfFile& file, const SymbolTable& symbols, FunctionStarts& starts) {
  uint64_t previous = 0;
  for (const Symbol& symbol : symbols.symbols()) {
    const uint64_t from = std::exchange(previous, symbol.address);
    if (symbol.size > 0 || symbols.Find(symbol.address).symbol != nullptr) continue;
    const bool is_label = symbol.type == STT_NOTYPE && symbol.local &&
                          (symbol.name().find('.') != std::string_view::npos || RunsInto(file, from, symbol.address));
    if (!is_label) starts.possible.push_back(symbol.address);
  }
}

FunctionStarts LoaderStarts(const ElfFile& file) {
  FunctionStarts starts;
  for (const Section& section : file.sections()) {
    if (section.name == ".init" || section.name == ".fini") starts.certain.push_back(section.header.sh_addr);
    if (section.name != ".init_array" && section.name != ".fini_array") continue;
    for (size_t i = 0; i < std::min(section.bytes.size() / sizeof(uint64_t), kMaxLoaderStarts); ++i) {
      starts.certain.push_back(file.PointerAt(section.header.sh_addr + i * sizeof(uint64_t)));
    }
  }
  return starts;
}

}  // namespace

FunctionStarts HandWrittenStarts(const ElfPair& files) {
  FunctionStarts starts = LoaderStarts(files.main);
  AddSizeless(files.main, SymbolTable(files), starts);
  return starts;
}

FunctionStarts AllStarts(const ElfPair& files) {
  FunctionStarts starts = LoaderStarts(files.main);
  starts.certain.push_back(files.main.header().e_entry);
  const SymbolTable symbols(files);
  AddSizeless(files.main, symbols, starts);
  for (const Symbol& symbol : symbols.symbols()) {
    if (symbol.type != STT_NOTYPE && !IsColdPart(symbol.name())) starts.certain.push_back(symbol.address);
    if (symbol.size > 0) starts.ends.emplace(symbol.address, symbol.address + symbol.size);
  }
  files.main.FindRelocation([&](const Elf64_Rela& relocation, const Section&) {
    if (ELF64_R_TYPE(relocation.r_info) == arch::kRelativeRelocation) starts.possible.push_back(relocation.r_addend);
    return false;
  });
  return starts;
}

BareCode::BareCode(const ElfFile& file, const FunctionStarts& starts, const std::function<bool(uint64_t)>& has_rules) {
  // A call that never returns runs into the next function, so the rows are made once all starts are known.
  KnownStarts known = DiscoverStarts(file, starts, has_rules);
  const KnownFunctions functions = FunctionsAmong(known, starts, has_rules);
  size_t work = 0;
  for (auto start = known.possible.rbegin(); start != known.possible.rend() && work < kMaxWalkedInstructions; ++start) {
    const FunctionWalk walk = WalkFunction(file, *start, functions);
    work += walk.instructions;
    if (walk.consistent && walk.proves_start) known.certain.insert(*start);
  }
  work = 0;
  for (auto start = known.certain.begin(); start != known.certain.end() && work < kMaxWalkedInstructions; ++start) {
    const FunctionWalk walk = WalkFunction(file, *start, functions);
    work += walk.instructions;
    rows_.insert(rows_.end(), walk.rows.begin(), walk.rows.end());
  }
  std::ranges::stable_sort(rows_, {}, [](const WalkedRow& row) { return row.range.start; });
  rows_.shrink_to_fit();
}

}  // namespace profd::elf
