#pragma once

#include <cstdint>
#include <string_view>

#include "daemon/reader/elf/bytes.h"

namespace profd::arch {

// One A64 instruction.
struct Word {
  static constexpr uint64_t kSize = 4;
  uint32_t bits = 0;

  // 0, which is undefined, beyond the end of `code`.
  static Word At(std::string_view code, uint64_t index = 0) { return {elf::LoadAt<uint32_t>(code, index * kSize)}; }

  bool Is(uint32_t mask, uint32_t value) const { return (bits & mask) == value; }
  uint32_t Field(int low, int width) const { return bits >> low & ((1U << width) - 1); }
  int64_t Signed(int low, int width) const { return static_cast<int32_t>(bits << (32 - low - width)) >> (32 - width); }
  uint8_t target() const { return Field(0, 5); }
  uint8_t base() const { return Field(5, 5); }
  uint8_t index() const { return Field(16, 5); }

  bool IsHint() const { return Is(0xfffff01f, 0xd503201f); }  // such as nop, bti and paciasp
  bool IsAdr() const { return Is(0x9f000000, 0x10000000); }
  bool IsAdrp() const { return Is(0x9f000000, 0x90000000); }
  bool AddsConstant() const { return Is(0xffc00000, 0x91000000); }  // which is Field(10, 12)
  bool LoadsWord() const { return Is(0xffc00000, 0xf9400000); }     // from word_offset()
  uint64_t word_offset() const { return uint64_t{Field(10, 12)} * 8; }

  // Of an adr or adrp at `address`.
  uint64_t AddressFormed(uint64_t address) const {
    const int64_t distance = Signed(5, 19) * 4 + Field(29, 2);
    return IsAdrp() ? (address & ~uint64_t{0xfff}) + distance * 0x1000 : address + distance;
  }
};

inline constexpr uint32_t kNop = 0xd503201f;
inline constexpr uint32_t kRet = 0xd65f03c0;

}  // namespace profd::arch
