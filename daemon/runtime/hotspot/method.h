#pragma once

#include <string>
#include <vector>

#include "daemon/runtime/hotspot/vm.h"

namespace profd::runtime::hotspot {

struct Method {
  struct Line {
    uint32_t first_bytecode = 0;
    uint32_t number = 0;
  };

  uint64_t key = 0;  // as BPF makes it
  std::string name;  // com.shop.Cart.total
  std::string file;
  AbiRange bytecodes{};
  uint32_t first_line = 0;
  std::vector<Line> lines;  // in order of bytecode

  // 0 if unknown.
  uint32_t LineAt(uint64_t bytecode) const;
  size_t MemoryBytes() const { return sizeof(*this) + name.size() + file.size() + lines.capacity() * sizeof(Line); }
};

// From the symbols of its class and of itself.
std::string MethodName(const std::string& owner, const std::string& name);

// It has a file and lines only if `lines` is set.
std::optional<Method> ReadMethod(TargetMemory& memory, const Vm& vm, uint64_t address, bool lines);

// The text of the symbol at `index` of a constant pool. Empty if there is none.
std::string ReadPoolSymbol(TargetMemory& memory, const Vm& vm, uint64_t pool, uint16_t index);

}  // namespace profd::runtime::hotspot
