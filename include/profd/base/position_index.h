#pragma once

#include <boost/unordered/unordered_flat_set.hpp>
#include <cstdint>

namespace profd {

// Finds values in a list that is kept elsewhere. A map from value to position would hold each of them twice.
class PositionIndex {
 public:
  // The position that `holds_value` accepts. If there is none it is the list's size, and the caller adds the value.
  template <typename HoldsValue>
  uint32_t FindOrAdd(size_t hash, const HoldsValue& holds_value) {
    const Probe<HoldsValue> probe{static_cast<uint32_t>(hash), holds_value};
    if (const auto found = entries_.find(probe); found != entries_.end()) return found->position;
    return entries_.insert({probe.hash, static_cast<uint32_t>(entries_.size())}).first->position;
  }

  void Reserve(size_t count) { entries_.reserve(count); }
  size_t MemoryBytes() const { return entries_.bucket_count() * (sizeof(Entry) + 1); }

 private:
  struct Entry {
    uint32_t hash;
    uint32_t position;
  };
  template <typename HoldsValue>
  struct Probe {
    uint32_t hash;
    const HoldsValue& holds_value;
  };
  struct Hash {
    using is_transparent = void;
    size_t operator()(const auto& entry) const { return entry.hash; }
  };
  struct Equal {
    using is_transparent = void;
    bool operator()(const Entry& a, const Entry& b) const { return a.position == b.position; }
    template <typename HoldsValue>
    bool operator()(const Probe<HoldsValue>& probe, const Entry& entry) const {
      return probe.hash == entry.hash && probe.holds_value(entry.position);
    }
  };

  boost::unordered_flat_set<Entry, Hash, Equal> entries_;
};

}  // namespace profd
