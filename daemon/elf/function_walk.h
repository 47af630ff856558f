#pragma once

#include <functional>
#include <vector>

#include "daemon/elf/elf_file.h"
#include "daemon/elf/frame_state.h"

namespace profd {

struct WalkedRow {
  AddressRange range;
  uint64_t function = 0;
  FrameState state;
};

struct FunctionWalk {
  bool consistent = true;  // all paths agree on the stack, and leave it as they found it
  // It returns, or calls with the stack aligned: were the start a mere label, it would do neither.
  bool proves_start = false;
  size_t instructions = 0;
  std::vector<WalkedRow> rows;
  std::vector<uint64_t> callees;
  std::vector<uint64_t> addresses_taken;  // of code
};

// Follows every path from `start`, up to the code that `is_other_function` claims.
FunctionWalk WalkFunction(const ElfFile& file, uint64_t start, const std::function<bool(uint64_t)>& is_other_function);

}  // namespace profd
