#include "profd/api/last_kill.h"

#include <algorithm>

#include "profd/base/text.h"
#include "profd/query/grouping.h"
#include "profd/query/memory.h"

namespace profd {

Result<Profile> FetchLastVictim(const FetchProfile& fetch, ProfileQuery query) {
  query.selection.type = TypeChoice::kMemory;
  query.selection.with_samples = false;
  query.selection.events = {EventKind::kOomKill};
  if (query.since_is_default) query.since = WallTime();
  const Result<Profile> profile = fetch(query);
  PROFD_TRY(profile);
  if (profile->events.empty()) return Fail("the OOM killer ended no selected process in this range");
  auto events = profile->events.list();
  const Event& last = MainKill(*profile, *std::ranges::max_element(events, {}, &Event::start));
  const Task victim = profile->names[profile->events.KeyOf(last).task];
  Profile held = MemoryOfVictim(*profile, last);
  held.info.notes.insert(
      fmt::format("This is {} (pid {}) as it was killed.", Printable(CommandOf(profile->names, victim)), victim.pid));
  return held;
}

}  // namespace profd
