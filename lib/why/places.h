// Turns stacks and tasks into the names that a sentence needs.
#pragma once

#include <algorithm>
#include <map>
#include <span>
#include <string>

#include "profd/why/stalls.h"

namespace profd::why {

template <typename Key>
std::pair<Key, Duration> Longest(const std::map<Key, Duration>& times) {
  const auto longest = std::ranges::max_element(times, {}, [](const auto& entry) { return entry.second; });
  return longest == times.end() ? std::pair<Key, Duration>() : std::pair<Key, Duration>(*longest);
}

Who WhoIs(const Dictionary& names, TaskId task);
// Its function is the innermost of the program's own: not a library's wrapper, a runtime's or the kernel's.
Place PlaceOf(const Dictionary& names, StackId stack);

// Adds up time by the path of calls down to each place's function.
class CallTally {
 public:
  void Add(const Place& place, Duration time);

  struct Heaviest {
    std::string function;  // empty if there is none
    Duration time{};
  };
  // The innermost function under which at least half of the time lies, or the one with most time of its own if that
  // is a good part of it.
  Heaviest Main() const;

 private:
  std::vector<std::pair<std::vector<std::string>, Duration>> paths_;
  Duration total_{};
};

CallTally CallsOf(const Dictionary& names, std::span<const Sample> samples);

// The end of a stall's chain of wakers, unless that is no thread.
inline const Waker* RootOf(const Stall& stall) {
  const auto root =
      std::find_if(stall.wakers.rbegin(), stall.wakers.rend(), [](const Waker& one) { return one.who.pid != 0; });
  return root == stall.wakers.rend() ? nullptr : &*root;
}

// What a thread mostly did: the time in one state, and the function that most of that was in.
Doing MainDoing(std::span<const Doing> doings);

// "ran in parse", "waited for a lock in save"
std::string DescribeDoing(const Doing& doing);
// " in parse", or nothing.
std::string InFunction(std::string_view function);

}  // namespace profd::why
