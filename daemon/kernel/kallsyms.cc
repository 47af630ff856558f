#include "daemon/kernel/kallsyms.h"

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <fstream>

#include "daemon/arch/arch.h"
#include "profd/base/file.h"
#include "profd/profile/dictionary.h"

namespace profd::kernel {
namespace {

// Further apart than this, two functions of a module are taken to be in separate allocations.
constexpr uint64_t kLargestModuleFunction = 64 * kKiB;

struct KallsymsLine {
  uint64_t address = 0;
  bool text = false;
  std::string_view name;
  std::string_view module;
};

// "ffffffffc0401000 t name\t[module]"
std::optional<KallsymsLine> ParseKallsymsLine(std::string_view text) {
  KallsymsLine line;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), line.address, 16);
  text.remove_prefix(end - text.data());
  if (error != std::errc() || text.size() < 4) return std::nullopt;
  line.text = std::string_view("tTwW").find(text[1]) != std::string_view::npos;
  const size_t tab = text.find('\t', 3);
  line.name = text.substr(3, tab - 3);
  if (tab != std::string_view::npos && text.size() > tab + 3) line.module = text.substr(tab + 2, text.size() - tab - 3);
  return line;
}

bool IsSectionMark(std::string_view name) {
  return name.starts_with('_') &&
         (name.ends_with("_text_start") || name.ends_with("_text_end") || name.starts_with("__start_") ||
          name.starts_with("__stop_") || name == "_text" || name == "__pi__text" || name == "_stext" ||
          name == "_etext" || name == "_sinittext" || name == "_einittext");
}

// The bytes before a function, which hold its type hash or a thunk, have a symbol of their own.
bool IsFunctionPrefix(std::string_view name) { return name.starts_with("__pfx_") || name.starts_with("__cfi_"); }

class KallsymsBuilder {
 public:
  explicit KallsymsBuilder(KallsymsPart part) : part_(part) {}

  void Add(const KallsymsLine& line) {
    if (line.address != 0) result_.hidden = false;
    if (line.name.starts_with('$') && arch::IsMappingSymbol(std::string(line.name).c_str())) return;
    if (!line.module.empty()) {
      KernelSymbolTable& table = result_.modules.try_emplace(std::string(line.module)).first->second;
      loadable_.push_back({line.address, &table, line.text ? std::string(line.name) : std::string()});
    } else if (part_ == KallsymsPart::kAll) {
      AddCore(line);
    }
  }

  Kallsyms Finish() && {
    std::ranges::stable_sort(loadable_, {}, &Loadable::address);
    for (size_t i = 0; i < loadable_.size(); ++i) AddLoadable(i);
    result_.core.Finish();
    for (auto& [name, table] : result_.modules) table.Finish();
    return std::move(result_);
  }

 private:
  struct Loadable {
    uint64_t address;
    KernelSymbolTable* table;
    std::string name;  // empty for data
  };

  // The core's lines come in order of address.
  void AddCore(const KallsymsLine& line) {
    if (IsSectionMark(line.name)) {
      result_.core.AddGap(line.address, line.name);
    } else if (line.text) {
      AddText(result_.core, line.address, line.name);
    } else if (in_text_) {
      result_.core.AddGap(line.address);
    }
    in_text_ = line.text;
  }

  void AddText(KernelSymbolTable& table, uint64_t address, std::string_view name) {
    if (IsFunctionPrefix(name)) {
      prefix_address_ = address;
      prefixed_.assign(name.substr(name.find('_', 2) + 1));
    } else {
      table.AddFunction(address, name, name == prefixed_ ? address - prefix_address_ : 0);
    }
  }

  void AddLoadable(size_t index) {
    const Loadable& symbol = loadable_[index];
    if (symbol.name.empty() || symbol.name.starts_with(".L")) return;
    AddText(*symbol.table, symbol.address, symbol.name);
    if (symbol.address == 0) return;
    const auto next = std::ranges::upper_bound(loadable_, symbol.address, {}, &Loadable::address);
    const uint64_t next_address = next == loadable_.end() ? UINT64_MAX : next->address;
    if (next != loadable_.end() && next->table == symbol.table && !next->name.empty() &&
        next_address - symbol.address <= kLargestModuleFunction) {
      return;
    }
    // The last function of an allocation. A guard page follows that, so no other code comes this close.
    const uint64_t page = getpagesize();
    symbol.table->AddGap(std::min(next_address, (symbol.address / page + 2) * page));
  }

  KallsymsPart part_;
  Kallsyms result_;
  std::vector<Loadable> loadable_;
  bool in_text_ = false;
  uint64_t prefix_address_ = 0;
  std::string prefixed_;
};

}  // namespace

Result<Kallsyms> ReadKallsyms(const std::string& path, KallsymsPart part,
                              const std::vector<std::string>& debug_directories) {
  const MonoTime began = MonoNow();
  // Line by line, as the whole text is several times the size of the tables.
  std::ifstream file(path);
  KallsymsBuilder builder(part);
  for (std::string text; std::getline(file, text);) {
    if (const auto line = ParseKallsymsLine(text)) builder.Add(*line);
  }
  if (!file.eof()) return FailErrno(path);
  Kallsyms result = std::move(builder).Finish();
  if (!debug_directories.empty()) {
    const KernelDebugFinder finder(debug_directories);
    if (part == KallsymsPart::kAll) result.debug_files.emplace(kKernelModule, finder.Find(kKernelModule));
    for (const auto& [module, symbols] : result.modules) result.debug_files.emplace(module, finder.Find(module));
  }
  result.began = began;
  result.ended = MonoNow();
  return result;
}

}  // namespace profd::kernel
