// The second stream of a profile: things that have a time of their own.
#pragma once

#include <initializer_list>
#include <ranges>
#include <span>
#include <vector>

#include "profd/base/clock.h"
#include "profd/profile/sample.h"

namespace profd {

// What an event's `value` and details are depends on its kind.
enum class EventKind : uint8_t {
  // The moments, which only recordings and the latest windows have. `value` is the amount that one stands for.
  kSample,
  kWait,  // the part of a wait that lies in one window
  // A whole long wait. `value` tells it from its thread's others. Its details are what its wakers did meanwhile, or
  // who had the CPU.
  kStall,
  kStallsDropped,   // `value` of them, of at most `length`. What they did not have in common is unset in the task
  kMomentsThinned,  // some moments now stand for others
  kStart,           // of a process, or of a new program in one
  kEnd,             // of a process. `value` is its status, as wait(2) gives it
  // `value` is the limit in bytes, and `quota` its cgroup. The waker asked for the memory that was not there. Its
  // details are the victim's memory.
  kOomKill,
  kDetail,  // of the last event that is not one. It has only a key and a value
};
constexpr auto NamesOf(EventKind) {
  return std::to_array<std::string_view>(
      {"sample", "wait", "stall", "stalls_dropped", "moments_thinned", "start", "end", "oom_kill", "detail"});
}

class EventKinds {
 public:
  constexpr EventKinds(std::initializer_list<EventKind> kinds = {}) {
    for (const EventKind kind : kinds) Add(kind);
  }
  constexpr void Add(EventKind kind) { bits_ |= 1U << Index(kind); }
  constexpr bool Has(EventKind kind) const { return (bits_ >> Index(kind) & 1U) != 0; }
  constexpr bool empty() const { return bits_ == 0; }
  constexpr EventKinds operator|(EventKinds other) const { return other.bits_ |= bits_, other; }
  bool operator==(const EventKinds&) const = default;

 private:
  uint32_t bits_ = 0;
};

inline constexpr EventKinds kMoments = {EventKind::kSample, EventKind::kWait, EventKind::kMomentsThinned};
inline constexpr EventKinds kStalls = {EventKind::kStall, EventKind::kStallsDropped};
inline constexpr EventKinds kLives = {EventKind::kStart, EventKind::kEnd, EventKind::kOomKill};
inline constexpr EventKinds kAllEvents = kMoments | kStalls | kLives;

struct Event {
  WallTime start;
  Duration length{};
  int64_t value = 0;
  uint32_t key = 0;  // for Events::KeyOf
  EventKind kind = EventKind::kSample;
  bool ongoing = false;        // it had not ended when its window did
  bool began_earlier = false;  // than collection did

  WallTime end() const { return start + length; }
};

// Events in the order in which they were added. Their keys refer to the dictionary of their profile.
class Events {
 public:
  void Add(Event event, const SampleKey& key) {
    event.key = keys_.Intern(key);
    list_.push_back(event);
  }
  void AddDetail(const SampleKey& key, int64_t value) { Add({.value = value, .kind = EventKind::kDetail}, key); }
  // Adds one of another list's events with its details. `map` gives each key here.
  template <typename Map = std::identity>
  void Copy(const Events& from, const Event& event, Map&& map = {}) {
    Add(event, map(from.KeyOf(event)));
    for (const Event& detail : from.DetailsOf(event)) Add(detail, map(from.KeyOf(detail)));
  }

  // Without the details.
  auto list() const {
    return std::views::filter(entries(), [](const Event& event) { return event.kind != EventKind::kDetail; });
  }
  std::span<const Event> entries() const { return list_; }
  // Both take a reference into this list.
  std::span<const Event> DetailsOf(const Event& event) const {
    const auto after = entries().subspan(&event - list_.data() + 1);
    return {after.begin(),
            std::ranges::find_if(after, [](const Event& next) { return next.kind != EventKind::kDetail; })};
  }
  SampleKey KeyOf(const Event& event) const { return keys_[event.key]; }

  bool empty() const { return list_.empty(); }
  size_t MemoryBytes() const { return ResidentBytesOf(list_) + keys_.MemoryBytes(); }

 private:
  std::vector<Event> list_;
  Interner<uint32_t, SampleKey> keys_;
};

}  // namespace profd
