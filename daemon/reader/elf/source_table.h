#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "daemon/reader/elf/die_walk.h"
#include "daemon/reader/elf/dwarf_handle.h"
#include "daemon/reader/elf/inline_digest.h"

namespace profd::elf {

// Inlined calls, files and lines from DWARF. It indexes units, and the functions of those that are asked about, so
// that the cost follows the code that runs and not the size of the file.
class SourceTable {
 public:
  // The heap that opening takes, as compressed sections are inflated whole.
  static uint64_t Cost(const ElfFile& file, const ElfFile* shared, bool lines);
  // `shared` holds what dwz moved out of `file`. Both outlive the table.
  SourceTable(const ElfFile& file, const ElfFile* shared, bool lines);

  // The row at `address`. Without lines, also the others of a small function.
  std::vector<SourceRow> RowsAt(uint64_t address);
  // By address. Empty if it would be too large. For a table without lines.
  InlineDigest Digest();
  // Some of the functions into which one that matches was inlined.
  std::vector<std::string> HostsOfInlined(const std::function<bool(const std::string&)>& matches);

 private:
  struct Span {
    AddressRange range;
    uint64_t owner = 0;  // the offset of a DIE, or an index into calls_
  };
  struct Call {
    Dwarf_Die die{};
    size_t caller = 0;
  };

  std::vector<AddressRange> CodeOf(Dwarf_Die* die) const;
  void Open();
  void IndexUnits();
  // Leaves each in calls_ for `visit`, until that returns false.
  void ForEachFunction(const std::function<bool(const Span&)>& visit);
  const std::vector<Span>& FunctionsOf(Dwarf_Off unit);
  void ReadFunction(Dwarf_Off function);
  SourceRow RowAt(uint64_t address, AddressRange function);
  const std::string& NameOf(Dwarf_Die* die);

  const ElfFile& file_;
  bool lines_;
  const ElfFile* shared_file_;
  DwarfHandle shared_;
  DwarfHandle dwarf_;
  DieWalker walker_;
  std::vector<Span> units_;
  std::map<Dwarf_Off, std::vector<Span>> functions_;
  std::map<const void*, std::string> names_;  // by the DIE that declares the function

  // The function that was read last. It is the first call, and callers come before their callees.
  Dwarf_Off function_ = 0;
  std::vector<Call> calls_;
  std::vector<Span> call_spans_;
};

}  // namespace profd::elf
