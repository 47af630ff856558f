#include "profd/query/memory.h"

#include "profd/profile/thinning.h"

namespace profd {

const Event& MainKill(const Profile& profile, const Event& kill) {
  const Events& events = profile.events;
  const Event* largest = &kill;
  for (const Event& other : events.list()) {
    const bool together = other.kind == EventKind::kOomKill && events.KeyOf(other).waker == events.KeyOf(kill).waker &&
                          std::chrono::abs(other.start - kill.start) < std::chrono::seconds(1);
    if (together && HeldByVictim(events, other) > HeldByVictim(events, *largest)) largest = &other;
  }
  return *largest;
}

Profile MemoryOfVictim(const Profile& profile, const Event& kill) {
  Profile held;
  held.info = {.range = {kill.start, kill.start}, .observed = profile.info.observed, .cpus = profile.info.cpus};
  held.info.notes.emplace(kGrowthNote);
  Importer import(profile.names, held.names);
  for (const Event& detail : profile.events.DetailsOf(kill)) {
    held.Add(Import(profile.events.KeyOf(detail), import), {.value = detail.value});
  }
  return held;
}

}  // namespace profd
