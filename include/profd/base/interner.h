#pragma once

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <cstddef>
#include <memory>
#include <memory_resource>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include "profd/base/position_index.h"

namespace profd {

template <typename Id>
constexpr size_t Index(Id id) {
  return static_cast<size_t>(id);
}

// Hashes a struct, or a run of them, by its bytes. The assertion rules out padding.
struct BytesHash {
  template <typename T>
  size_t operator()(std::span<const T> values) const {
    static_assert(std::has_unique_object_representations_v<T>);
    return std::hash<std::string_view>()({reinterpret_cast<const char*>(values.data()), values.size_bytes()});
  }
  template <typename T>
  size_t operator()(const T& value) const {
    return (*this)(std::span<const T>(&value, 1));
  }
};

// A large vector's spare capacity is pages that were never touched.
template <typename T>
size_t ResidentBytesOf(const std::vector<T>& values) {
  return values.size() * sizeof(T);
}

// Numbers distinct values 0, 1, 2... Id 0 is T{}.
template <typename Id, typename T>
class Interner {
 public:
  Interner() { Intern(T{}); }

  Id Intern(const T& value) {
    const uint32_t id = index_.FindOrAdd(BytesHash()(value), [&](uint32_t known) { return values_[known] == value; });
    if (id == values_.size()) values_.push_back(value);
    return static_cast<Id>(id);
  }
  // Valid until the next Intern.
  const T& operator[](Id id) const { return values_[Index(id)]; }
  size_t size() const { return values_.size(); }
  size_t MemoryBytes() const { return ResidentBytesOf(values_) + index_.MemoryBytes(); }

 private:
  std::vector<T> values_;
  PositionIndex index_;
};

// Numbers distinct sequences. Id 0 is the empty one. The spans stay valid as long as the interner.
template <typename Id, typename T>
class SequenceInterner {
 public:
  SequenceInterner() { Intern({}); }

  Id Intern(std::span<const T> sequence) {
    const uint32_t id = index_.FindOrAdd(
        BytesHash()(sequence), [&](uint32_t known) { return std::ranges::equal(sequences_[known], sequence); });
    if (id == sequences_.size()) {
      T* copy = std::pmr::polymorphic_allocator<T>(contents_.get()).allocate(sequence.size());
      std::uninitialized_copy(sequence.begin(), sequence.end(), copy);
      sequences_.emplace_back(copy, sequence.size());
      content_bytes_ += sequence.size_bytes();
    }
    return static_cast<Id>(id);
  }
  std::span<const T> operator[](Id id) const { return sequences_[Index(id)]; }
  size_t size() const { return sequences_.size(); }
  size_t MemoryBytes() const { return content_bytes_ + ResidentBytesOf(sequences_) + index_.MemoryBytes(); }

 private:
  static_assert(std::is_trivially_destructible_v<T>);

  std::unique_ptr<std::pmr::monotonic_buffer_resource> contents_ =
      std::make_unique<std::pmr::monotonic_buffer_resource>();
  std::vector<std::span<const T>> sequences_;
  PositionIndex index_;
  size_t content_bytes_ = 0;
};

}  // namespace profd
