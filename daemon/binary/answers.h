#pragma once

#include <optional>

#include "daemon/binary/protocol.h"
#include "daemon/elf/name_table.h"
#include "daemon/elf/source_table.h"

namespace profd {

// Answers requests from a binary and its debug files, building each table when it is first needed.
// One object serves either the requests for source or the others, as libdw is shown different sections for each.
class Answers {
 public:
  Answers(ElfFile main, std::optional<ElfFile> debug, std::optional<ElfFile> shared, bool lines);
  Answers(const Answers&) = delete;
  Answers& operator=(const Answers&) = delete;

  // The heap that `request` would take to start with.
  uint64_t Cost(const Request& request) const;
  void Answer(const Request& request, Reply& reply);

  const ElfFile& main() const { return main_; }
  void ReleasePages() const;

 private:
  const ElfFile& DwarfFile() const { return debug_ ? *debug_ : main_; }
  UnwindTable& Code();
  NameTable& Names();
  SourceTable& Source();
  NamedRange NameAt(uint64_t address);
  void AnswerTables(const Request& request, Reply& reply);
  InlineDigest DigestByOffset();
  void AnswerSource(const Request& request, Reply& reply);
  void AnswerKernelSource(const Request& request, Reply& reply);

  ElfFile main_;
  std::optional<ElfFile> debug_;
  std::optional<ElfFile> shared_;
  bool lines_;
  std::optional<UnwindTable> code_;
  std::optional<NameTable> names_;
  std::optional<SourceTable> source_;
  std::optional<SymbolTable> kernel_symbols_;
  std::vector<const Symbol*> kernel_symbols_by_name_;
};

// Whether the request reads DWARF's tree, which can be slow and large.
bool IsAboutSource(Request::Kind kind);

}  // namespace profd
