#pragma once

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <cstddef>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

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

// Numbers distinct values 0, 1, 2... Id 0 is T{}.
template <typename Id, typename T>
class Interner {
 public:
  Interner() { Intern(T{}); }

  Id Intern(const T& value) {
    const auto [entry, added] = ids_.try_emplace(value, static_cast<Id>(values_.size()));
    if (added) values_.push_back(value);
    return entry->second;
  }
  // Valid until the next Intern.
  const T& operator[](Id id) const { return values_[Index(id)]; }
  size_t size() const { return values_.size(); }
  size_t MemoryBytes() const { return values_.capacity() * sizeof(T) + ids_.bucket_count() * (sizeof(T) + sizeof(Id)); }

 private:
  std::vector<T> values_;
  boost::unordered_flat_map<T, Id, BytesHash> ids_;
};

// Numbers distinct sequences. Id 0 is the empty one. The spans stay valid as long as the interner.
template <typename Id, typename T>
class SequenceInterner {
 public:
  SequenceInterner() { Intern({}); }
  SequenceInterner(SequenceInterner&&) noexcept = default;
  SequenceInterner& operator=(SequenceInterner&&) noexcept = default;

  Id Intern(std::span<const T> sequence) {
    if (const auto found = ids_.find(sequence); found != ids_.end()) return found->second;
    const auto id = static_cast<Id>(sequences_.size());
    ids_.emplace(sequences_.emplace_back(sequence.begin(), sequence.end()), id);
    content_bytes_ += sequence.size_bytes();
    return id;
  }
  std::span<const T> operator[](Id id) const { return sequences_[Index(id)]; }
  size_t size() const { return sequences_.size(); }
  size_t MemoryBytes() const { return content_bytes_ + size() * kOverheadBytes; }

 private:
  static constexpr size_t kOverheadBytes = 88;  // the vector, its allocation and its share of the map
  struct Equal {
    bool operator()(std::span<const T> a, std::span<const T> b) const { return std::ranges::equal(a, b); }
  };

  std::vector<std::vector<T>> sequences_;
  boost::unordered_flat_map<std::span<const T>, Id, BytesHash, Equal> ids_;
  size_t content_bytes_ = 0;
};

}  // namespace profd
