#pragma once

#include <optional>
#include <string>

#include "daemon/reader/elf/symbol_table.h"
#include "daemon/reader/elf/unwind_table.h"

namespace profd::elf {

struct NameRow {
  AddressRange range;
  std::string name;       // empty if the function has none
  uint64_t function = 0;  // its start if that is known, or else the address itself
};

// Which function an address is in.
class NameTable {
 public:
  // Both outlive the table.
  NameTable(const ElfPair& files, UnwindTable& code) : file_(files.main), symbols_(files), code_(code) {}

  NameRow Find(uint64_t address);
  const SymbolTable& symbols() const { return symbols_; }
  const RuntimeTable* runtime() const { return code_.runtime(); }
  std::optional<FunctionPart> FunctionAt(uint64_t address) { return code_.FunctionAt(address); }
  // The file's own function that a PLT entry is for. Null for any other address, and for an ifunc.
  const Symbol* OwnTargetOfPlt(uint64_t entry) const;

 private:
  NameRow FindInPlt(const Section& plt, uint64_t address) const;
  std::string_view TargetOfSlot(uint64_t slot) const;
  const Symbol* SymbolOfFunction(const FunctionPart& part) const;

  const ElfFile& file_;
  SymbolTable symbols_;
  UnwindTable& code_;
};

}  // namespace profd::elf
