#include "lib/why/places.h"

#include <map>

#include "lib/query/waits.h"
#include "profd/query/grouping.h"
#include "profd/query/stack_edits.h"

namespace profd::why {
namespace {

std::string_view VerbOf(WaitReason reason) {
  using enum WaitReason;
  constexpr auto kVerbs = std::to_array<std::pair<WaitReason, std::string_view>>({
      {kNone, "ran"},
      {kLock, "waited for a lock"},
      {kDisk, "waited for the disk"},
      {kNetwork, "waited for the network"},
      {kPipe, "waited for a pipe"},
      {kPoll, "waited for input"},
      {kSleep, "slept"},
      {kPageFault, "waited for a page of memory"},
      {kChild, "waited for a child process"},
      {kPreempted, "waited for a CPU"},
      {kWoken, "waited for a CPU"},
      {kStopped, "was stopped"},
      {kUnknown, "was not sampled"},
      {kThrottled, "was throttled by a CPU quota"},
      {kCondition, "waited for another thread"},
      {kGil, "waited for the interpreter's lock"},
      {kGc, "waited for the garbage collector"},
  });
  const auto* const found = std::ranges::find(kVerbs, reason, &std::pair<WaitReason, std::string_view>::first);
  return found == kVerbs.end() ? "waited" : found->second;
}

}  // namespace

Who WhoIs(const Dictionary& names, TaskId task) {
  const Task labels = names[task];
  return {labels.pid,
          labels.tid,
          std::string(names[labels.process]),
          std::string(names[labels.thread]),
          std::string(CommandOf(names, labels)),
          std::string(names[labels.unit]),
          labels.kind};
}

Place PlaceOf(const Dictionary& names, StackId stack) {
  if (stack == StackId::kEmpty || names.IsUnsampled(stack)) return {};
  const std::span<const FrameId> frames = names[stack];
  Place place;
  for (const FrameId frame : std::views::reverse(frames)) place.stack.emplace_back(names[names[frame].function]);
  place.function = names[names[frames[WaitSite(names, stack)]].function];
  return place;
}

void CallTally::Add(const Place& place, Duration time) {
  total_ += time;
  const auto last = std::find(place.stack.rbegin(), place.stack.rend(), place.function);
  paths_.emplace_back(std::vector(place.stack.begin(), last.base()), time);
}

CallTally::Heaviest CallTally::Main() const {
  constexpr int kGoodPartDivisor = 3;
  std::map<std::string_view, Duration> own;
  for (const auto& [path, time] : paths_) {
    if (!path.empty()) own[path.back()] += time;
  }
  const auto [leader, own_time] = Longest(own);
  Heaviest main{std::string(leader), own_time};
  if (own_time >= total_ / kGoodPartDivisor) return main;

  std::vector<const decltype(paths_)::value_type*> under;
  under.reserve(paths_.size());
  for (const auto& path : paths_) under.push_back(&path);
  for (size_t depth = 0;; ++depth) {
    std::map<std::string_view, Duration> callees;
    std::erase_if(under, [&](const auto* path) { return path->first.size() <= depth; });
    for (const auto* path : under) callees[path->first[depth]] += path->second;
    const auto [callee, time] = Longest(callees);
    if (under.empty() || time < total_ / 2) return main;
    std::erase_if(under, [&, kept = callee](const auto* path) { return path->first[depth] != kept; });
    // An offset says nothing, and nor does the code that starts a thread.
    if (!FileOfOffset(callee).empty()) continue;
    if (own.contains(callee) || time < total_ - total_ / 10 || depth > 3) main = {std::string(callee), time};
  }
}

CallTally CallsOf(const Dictionary& names, std::span<const Sample> samples) {
  std::map<StackId, Duration> times;
  for (const auto& [key, amount] : samples) times[key.stack] += Duration(amount.value);
  CallTally calls;
  for (const auto& [stack, time] : times) calls.Add(PlaceOf(names, stack), time);
  return calls;
}

Doing MainDoing(std::span<const Doing> doings) {
  std::map<WaitReason, Duration> times;
  for (const Doing& doing : doings) times[doing.reason] += doing.time;
  const auto [reason, time] = Longest(times);
  CallTally calls;
  Doing main;
  for (const Doing& doing : std::views::reverse(doings)) {
    if (doing.reason != reason) continue;
    calls.Add(doing.place, doing.time);
    main = doing;
  }
  main.time = time;
  main.place.function = calls.Main().function;
  return main;
}

std::string InFunction(std::string_view function) { return function.empty() ? "" : fmt::format(" in {}", function); }

std::string DescribeDoing(const Doing& doing) {
  return fmt::format("{}{}", VerbOf(doing.reason), InFunction(doing.place.function));
}

}  // namespace profd::why
