#include <sys/mman.h>

#include "daemon/kernel/kallsyms.h"
#include "daemon/process/cgroup_labels.h"
#include "daemon/process/perf_map.h"
#include "daemon/process/proc_files.h"
#include "profd/base/file.h"
#include "profd/base/text.h"
#include "profd/base/unique_fd.h"
#include "tests/fuzz/target.h"

namespace profd::fuzz {
namespace {

void PerfMap(std::string_view input) {
  PerfMapIndex index;
  const std::string_view whole_lines = input.substr(0, index.AddLines(input, 0));
  std::vector<PerfMapLine> lines;
  for (const std::string_view text : Split(whole_lines, '\n')) {
    if (const auto line = ParsePerfMapLine(text)) lines.push_back(*line);
  }
  const auto name_at = [&](uint64_t position) {
    return ParsePerfMapLine(input.substr(position, input.find('\n', position) - position)).value().name;
  };
  for (const PerfMapLine& line : lines) {
    for (const uint64_t address : {line.start - 1, line.start, line.end - 1, line.end}) {
      const auto newest = std::find_if(lines.rbegin(), lines.rend(), [&](const PerfMapLine& each) {
        return each.start <= address && address < each.end;
      });
      const std::optional<uint64_t> found = index.Find(address);
      Require(found.has_value() == (newest != lines.rend()), "an address is found if a line covers it");
      Require(!found || name_at(*found).data() == newest->name.data(), "the newest line wins");
    }
  }
  index.ShrinkTo(index.MemoryBytes() / 2);
}

void ProcFiles(std::string_view input) {
  for (const std::string_view line : Split(input, '\n')) {
    if (const auto mapping = ParseMapsLine(line)) {
      Require(mapping->start + mapping->size > mapping->start, "a mapping ends after its start");
    }
    LabelsOfCgroup(line);
  }
  StatusNumbers(input, "NSpid");
}

void KernelSymbols(std::string_view input) {
  const UniqueFd file(memfd_create("kallsyms", 0));
  Require(WriteAll(file.get(), "memfd", input).has_value(), "the input can be written");
  const Result<Kallsyms> symbols = ReadKallsyms(fmt::format("/proc/self/fd/{}", file.get()), KallsymsPart::kAll);
  if (!symbols) return;
  const auto look_up_all = [](const KernelSymbolTable& table) {
    table.ForEachFunction([&](const KernelSymbolTable::Hit& function) {
      table.Find(function.name);
      for (const uint64_t address : {function.address - 1, function.address, function.address + 1}) table.At(address);
    });
  };
  look_up_all(symbols->core);
  for (const auto& [module, table] : symbols->modules) look_up_all(table);
}

const bool kProcFiles =
    Register("perf_map", PerfMap) && Register("proc_files", ProcFiles) && Register("kallsyms", KernelSymbols);

}  // namespace
}  // namespace profd::fuzz
