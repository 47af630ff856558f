#pragma once

#include <optional>
#include <string>

#include "daemon/runtime/common/function_names.h"
#include "daemon/runtime/common/target_memory.h"
#include "daemon/runtime/v8/layout.h"

namespace profd::runtime::v8 {

// Characters that lie together.
struct FlatText {
  uint64_t address = 0;
  uint32_t length = 0;
  uint32_t width = 1;
};

struct Function {
  FunctionName name;  // as BPF sends it
  uint64_t script = 0;
};

// V8's objects, by their tagged pointers. What cannot be read is 0 or empty.
class Heap {
 public:
  Heap(TargetMemory& memory, const Layout& layout) : memory_(memory), layout_(layout) {}

  TargetMemory& memory() const { return memory_; }
  const Layout& layout() const { return layout_; }

  uint64_t Field(uint64_t object, uint64_t offset) const { return memory_.Word(object - 1 + offset); }
  int32_t SmallInteger(uint64_t object, uint64_t offset) const {
    return static_cast<int32_t>(Field(object, offset) >> 32);
  }
  // Of an array of pointers, weak or strong.
  uint64_t Element(uint64_t array, uint32_t index) const;
  uint16_t TypeOfMap(uint64_t map) const;
  uint16_t TypeOf(uint64_t object) const;
  // Of an array of bytes, which start at `start`.
  std::string Bytes(uint64_t array, uint64_t start = kArrayData) const;

  // As many as lie together, from the character at `index`.
  std::optional<FlatText> TextAt(uint64_t string, uint32_t index) const;
  std::optional<Function> FunctionAt(uint64_t shared) const;

  // If so, a collection was under way, and what was read may lack names or lines.
  bool met_moved_object() const { return met_moved_object_; }

 private:
  static constexpr uint64_t kArrayLength = 8;
  static constexpr uint64_t kArrayData = 16;

  uint32_t LengthOf(uint64_t string) const;
  // Empty for anything but a string.
  std::optional<std::string> EndOfText(uint64_t string, uint32_t most) const;

  TargetMemory& memory_;
  const Layout& layout_;
  mutable bool met_moved_object_ = false;
};

}  // namespace profd::runtime::v8
