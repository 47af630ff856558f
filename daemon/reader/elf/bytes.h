#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <string_view>
#include <vector>

namespace profd::elf {

// Reading from files that may lie: whatever is out of bounds is empty, or zero.

inline std::string_view BytesFrom(std::string_view bytes, uint64_t offset, uint64_t size = std::string_view::npos) {
  return offset <= bytes.size() ? bytes.substr(offset, size) : std::string_view();
}

template <typename T>
T LoadAt(std::string_view bytes, uint64_t offset) {
  T value{};
  if (BytesFrom(bytes, offset).size() >= sizeof(T)) std::memcpy(&value, bytes.data() + offset, sizeof(T));
  return value;
}

inline std::string_view StringAt(std::string_view bytes, uint64_t offset) {
  const std::string_view rest = BytesFrom(bytes, offset);
  const size_t end = rest.find('\0');
  return end == std::string_view::npos ? std::string_view() : rest.substr(0, end);
}

// Removes an unsigned LEB128 number from the front of `bytes`.
inline uint64_t TakeVarint(std::string_view& bytes) {
  uint64_t value = 0;
  for (unsigned shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) break;
  }
  return value;
}

inline constexpr int kAnyByte = -1;

inline bool StartsWithBytes(std::string_view bytes, std::initializer_list<int> pattern) {
  if (bytes.size() < pattern.size()) return false;
  size_t index = 0;
  for (const int expected : pattern) {
    if (expected != kAnyByte && expected != static_cast<uint8_t>(bytes[index])) return false;
    ++index;
  }
  return true;
}

struct AddressRange {
  uint64_t start = 0;
  uint64_t end = 0;
  bool Contains(uint64_t address) const { return address >= start && address < end; }
  uint64_t size() const { return end - start; }
  AddressRange Within(const AddressRange& other) const {
    return {std::max(start, other.start), std::min(end, other.end)};
  }
};

// Of rows that are sorted by the start of their `range`, the one that holds `address`, or null.
template <typename Row>
const Row* RowHolding(const std::vector<Row>& rows, uint64_t address) {
  const auto after = std::ranges::upper_bound(rows, address, {}, [](const Row& row) { return row.range.start; });
  return after != rows.begin() && std::prev(after)->range.Contains(address) ? &*std::prev(after) : nullptr;
}

}  // namespace profd::elf
