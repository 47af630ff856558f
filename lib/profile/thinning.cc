#include "profd/profile/thinning.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_set.hpp>
#include <map>
#include <random>

#include "lib/profile/resample.h"

namespace profd {
namespace {

// Events of one class compete for its room.
enum class Class : uint8_t { kEnded, kOngoing, kIdle, kStart, kEnd, kKill, kDropped };
constexpr auto kRoomDivisors = std::to_array<size_t>({1, 2, 8, 8, 4, 4, 4});

// Threads that one lock or one event held up go on within this of each other.
constexpr Duration kEpisode = std::chrono::milliseconds(100);

struct Candidate {
  const Event* event;
  SampleKey key;
  Task task;
  int64_t held = 0;  // by the victim of a kill
};

Class ClassOf(const Candidate& one) {
  switch (one.event->kind) {
    case EventKind::kStart:
      return Class::kStart;
    case EventKind::kEnd:
      return Class::kEnd;
    case EventKind::kOomKill:
      return Class::kKill;
    case EventKind::kStallsDropped:
      return Class::kDropped;
    default:
      if (one.key.idle == Idle::kYes) return Class::kIdle;
      return one.event->ongoing ? Class::kOngoing : Class::kEnded;
  }
}

// Threads wait in many places for days. Only in these is that surely a fault.
bool IsStuck(const SampleKey& key) {
  using enum WaitReason;
  return key.type == SampleType::kRunnable || key.reason == kLock || key.reason == kDisk || key.reason == kPageFault ||
         key.reason == kGil || key.reason == kGc;
}

// Larger is kept first.
std::pair<int64_t, Duration> Worth(const Candidate& one) {
  const Event& event = *one.event;
  if (event.kind == EventKind::kOomKill) return {one.held, {}};
  constexpr int64_t kSignalBits = 0x7f;
  if (event.kind == EventKind::kEnd)
    return {((event.value & kSignalBits) != 0 ? 1 : 0) + (event.value != 0 ? 1 : 0), {}};
  return {event.ongoing && IsStuck(one.key) ? 1 : 0, event.length};
}

// Reorders them so that every group's first comes before any group's second, and so on.
template <typename GroupOf>
void TakeTurns(std::vector<const Candidate*>& order, GroupOf group_of) {
  boost::unordered_flat_map<std::invoke_result_t<GroupOf, Candidate>, size_t> seen;
  std::vector<std::pair<size_t, const Candidate*>> turns;
  turns.reserve(order.size());
  for (const Candidate* one : order) turns.emplace_back(seen[group_of(*one)]++, one);
  std::ranges::stable_sort(turns, {}, &std::pair<size_t, const Candidate*>::first);
  std::ranges::copy(std::views::values(turns), order.begin());
}

void Rank(std::vector<const Candidate*>& order, Class of) {
  std::ranges::stable_sort(order, std::greater(), [](const Candidate* one) { return Worth(*one); });
  if (of == Class::kEnded || of == Class::kOngoing) {
    TakeTurns(order, [](const Candidate& one) {
      return std::tuple(one.task.pid, one.key.stack, one.event->end().time_since_epoch() / kEpisode);
    });
    TakeTurns(order, [](const Candidate& one) { return std::tuple(one.task.command, one.key.stack, one.key.type); });
    TakeTurns(order, [](const Candidate& one) { return std::tuple(one.task.cgroup, one.task.command); });
  }
  TakeTurns(order,
            [](const Candidate& one) { return one.task.unit == StringId::kEmpty ? one.task.cgroup : one.task.unit; });
}

// Adds one event for each group of stalls that are gone, with groups as narrow as `room` allows.
void NoteDropped(std::span<const Candidate* const> dropped, size_t room, Dictionary& names, Events& to) {
  using Group = std::tuple<SampleType, Idle, bool, StringId, int32_t>;
  std::map<Group, std::pair<Event, Task>> groups;
  for (int width = 0; width == 0 || (width < 3 && groups.size() > room); ++width) {
    groups.clear();
    for (const Candidate* one : dropped) {
      const auto& [event, key, task, held] = *one;
      const Group group{key.type, key.idle == Idle::kYes ? Idle::kYes : Idle::kNo, event->ongoing,
                        width < 2 ? task.cgroup : StringId::kEmpty, width < 1 ? task.pid : 0};
      const Event first{.start = event->start, .kind = EventKind::kStallsDropped, .ongoing = event->ongoing};
      auto& [sum, common] = groups.try_emplace(group, first, task).first->second;
      sum.start = std::min(sum.start, event->start);
      sum.length = std::max(sum.length, event->length);
      sum.value += event->kind == EventKind::kStall ? 1 : event->value;
      KeepCommonLabels(common, task);
    }
  }
  for (const auto& [group, sum] : groups) {
    to.Add(sum.first, {.task = names.Intern(sum.second), .type = std::get<0>(group), .idle = std::get<1>(group)});
  }
}

void DrawMoments(const Events& from, std::span<const Event* const> moments, size_t room, Events& to) {
  std::array<std::vector<int64_t>, kSampleTypes.size()> values;
  const Event* thinned = nullptr;
  for (const Event* moment : moments) {
    if (moment->kind == EventKind::kMomentsThinned) thinned = moment;
    if (moments.size() > room && moment->value > 0) values[Index(from.KeyOf(*moment).type)].push_back(moment->value);
  }
  const size_t types = std::ranges::count_if(values, [](const auto& of_type) { return !of_type.empty(); });
  Grains grains{};
  for (size_t type = 0; types > 0 && type < grains.size(); ++type) {
    grains[type] = GrainToLeave(std::move(values[type]), std::max<size_t>(room / types, 1));
  }
  std::mt19937_64 random(moments.size());
  for (const Event* moment : moments) {
    Event kept = *moment;
    SampleKey key = from.KeyOf(kept);
    if (kept.kind == EventKind::kMomentsThinned) continue;
    if (const int64_t grain = grains[Index(key.type)]; kept.value < grain) {
      thinned = moment;
      if (std::uniform_int_distribution<int64_t>(1, grain)(random) > kept.value) continue;
      kept.value = grain;
      key.basis = Basis::kSampled;
    }
    to.Add(kept, key);
  }
  if (thinned != nullptr) to.Add({.start = thinned->start, .kind = EventKind::kMomentsThinned}, {});
}

}  // namespace

int64_t HeldByVictim(const Events& events, const Event& kill) {
  int64_t bytes = 0;
  for (const Event& detail : events.DetailsOf(kill)) bytes += detail.value;
  return bytes;
}

void KeepCommonLabels(Task& task, const Task& other) {
  for (const Label<Task>& label : kTaskLabels) {
    if (label.get(task) != label.get(other)) label.Clear(task);
  }
}

void ThinEvents(Profile& profile, EventRoom room) {
  const Events from = std::exchange(profile.events, {});
  std::vector<const Event*> moments;
  std::array<std::vector<Candidate>, kRoomDivisors.size()> classes;
  boost::unordered_flat_set<std::tuple<int32_t, int64_t, SampleType>> reported;
  for (const Event& event : std::views::reverse(from.entries())) {
    if (event.kind == EventKind::kDetail) continue;
    if (kMoments.Has(event.kind)) {
      moments.push_back(&event);
      continue;
    }
    const SampleKey key = from.KeyOf(event);
    const Candidate one{&event, key, profile.names[key.task],
                        event.kind == EventKind::kOomKill ? HeldByVictim(from, event) : 0};
    if (event.kind == EventKind::kStall && !reported.emplace(one.task.tid, event.value, key.type).second) continue;
    classes[Index(ClassOf(one))].push_back(one);
  }

  std::vector<const Event*> kept;
  std::vector<const Candidate*> dropped;
  for (size_t each = 0; each < classes.size(); ++each) {
    const auto of = static_cast<Class>(each);
    std::vector<const Candidate*> order;
    order.reserve(classes[each].size());
    for (const Candidate& one : classes[each]) order.push_back(&one);
    const size_t most = of == Class::kDropped ? 0 : std::max<size_t>(room.stalls / kRoomDivisors[each], 1);
    if (most > 0 && order.size() > most) Rank(order, of);
    for (size_t place = 0; place < order.size(); ++place) {
      if (place < most) kept.push_back(order[place]->event);
      if (place >= most && kStalls.Has(order[place]->event->kind)) dropped.push_back(order[place]);
    }
  }
  std::ranges::sort(kept);
  std::ranges::reverse(moments);
  DrawMoments(from, moments, room.moments, profile.events);
  for (const Event* event : kept) profile.events.Copy(from, *event);
  NoteDropped(dropped, room.stalls / kRoomDivisors[Index(Class::kDropped)], profile.names, profile.events);
}

void HalveEvents(Profile& profile) {
  size_t moments = 0;
  std::array<size_t, kRoomDivisors.size()> counts{};
  for (const Event& event : profile.events.list()) {
    ++(kMoments.Has(event.kind) ? moments : counts[Index(ClassOf({&event, profile.events.KeyOf(event)}))]);
  }
  // Moments go first while they are most of it, as a stall is worth many.
  if (2 * moments > profile.events.entries().size()) return ThinEvents(profile, {.moments = moments / 2});
  std::ranges::transform(counts, kRoomDivisors, counts.begin(), std::multiplies());
  ThinEvents(profile, {.stalls = std::ranges::max(counts) / 2, .moments = moments / 2});
}

}  // namespace profd
