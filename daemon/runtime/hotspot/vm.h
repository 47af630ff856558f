#pragma once

#include <optional>

#include "daemon/runtime/common/language.h"
#include "profd/abi/runtime/hotspot.h"

namespace profd::runtime::hotspot {

// How to get an address from an object: `base` plus `distance`, where either field may be absent.
struct Place {
  enum class Base : uint8_t { kObject, kPointer, kOffset };  // the object, a pointer in it, or a 32-bit offset from it
  Base base_kind = Base::kObject;
  uint64_t base = 0;
  uint64_t distance = 0;
  uint8_t distance_size = 0;  // in bytes
};

// The parts of a CodeBlob, and of the nmethod that most are.
struct BlobLayout {
  Place code, entry, stubs, metadata, pcs, pcs_end, scopes, scopes_end;
  uint64_t used = 0;  // in its block's header
  uint64_t frame_complete = 0;
  uint64_t method = 0;
  uint64_t original_pc = 0;
};

struct MethodLayout {
  uint64_t header_size = 0;  // of a ConstMethod; its bytecodes follow, and then its lines
  uint64_t words = 0;
  uint64_t flags = 0;
  uint64_t code_size = 0;
  uint64_t source_file = 0;
  bool source_file_in_pool = false;  // and not in the class
};

// The way from a JavaThread to the characters of its name.
struct ThreadLayout {
  struct Compression {
    bool used = false;
    uint64_t base = 0;
    uint32_t shift = 0;
  };

  uint64_t stack_base = 0;
  uint64_t stack_size = 0;
  uint64_t object = 0;
  uint64_t name = 0;
  uint64_t string_class = 0;
  uint64_t string_value = 0;
  std::optional<uint64_t> string_coder;  // without one, strings are UTF-16
  Compression objects, classes;
  bool compact_headers = false;
};

// All that stays the same while one JVM runs.
struct Vm {
  int version = 0;
  AbiHotspotLayout capture{};
  BlobLayout blob;
  MethodLayout method;
  std::optional<ThreadLayout> thread;
  uint64_t call_stub_return = 0;         // where Java code returns to native code
  uint64_t continuation_entry_size = 0;  // 0 without virtual threads
  bool describes_all_code = false;       // and not only its calls and safepoints
};

// Gives nothing while the JVM is still starting. An error is in the words of Language::attach.
Result<std::optional<Vm>> ReadVm(TargetMemory& memory, const Module& module);

inline bool Holds(const AbiRange& range, uint64_t address) { return address - range.address < range.size; }

}  // namespace profd::runtime::hotspot
