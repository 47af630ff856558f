#pragma once

#include <functional>
#include <map>
#include <vector>

#include "daemon/reader/elf/function_walk.h"

namespace profd::elf {

struct FunctionStarts {
  std::vector<uint64_t> certain;
  std::vector<uint64_t> possible;     // pointers into code, which may also be labels
  std::map<uint64_t, uint64_t> ends;  // by start, where a symbol has a size
};

// What usually has no call frame information even in a file that has plenty: the C runtime's stubs that the loader
// runs, and assembly whose symbols have no size.
FunctionStarts HandWrittenStarts(const ElfPair& files);
// Every function that symbols or relocations point to.
FunctionStarts AllStarts(const ElfPair& files);

// Unwind rows for code that has no tables, such as all of musl, worked out from its instructions.
class BareCode {
 public:
  // Covers `starts` and all that they reach, but for the code that `has_rules` claims.
  BareCode(const ElfFile& file, const FunctionStarts& starts, const std::function<bool(uint64_t)>& has_rules);

  const WalkedRow* Find(uint64_t address) const { return RowHolding(rows_, address); }
  const std::vector<WalkedRow>& rows() const { return rows_; }

 private:
  std::vector<WalkedRow> rows_;
};

}  // namespace profd::elf
