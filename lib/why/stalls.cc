#include "profd/why/stalls.h"

#include <cmath>

#include "lib/api/json.h"
#include "lib/why/places.h"
#include "profd/base/units.h"
#include "profd/profile/thinning.h"

namespace profd {
namespace {

using why::PlaceOf;
using why::WhoIs;

Doing DoingOf(const Dictionary& names, const SampleKey& key, int64_t time) {
  return {WhoIs(names, key.task), key.type,       key.reason,
          key.idle == Idle::kYes, Duration(time), PlaceOf(names, key.stack)};
}

// Details come a thread at a time, and the first of each has the next thread as its waker.
void AddWakers(const Profile& profile, const Event& event, Stall& stall) {
  const Dictionary& names = profile.names;
  std::span<const Event> details = profile.events.DetailsOf(event);
  for (SampleKey wait = profile.events.KeyOf(event); wait.waker != TaskId::kNone;) {
    Waker& waker = stall.wakers.emplace_back(Waker{WhoIs(names, wait.waker), PlaceOf(names, wait.waker_stack)});
    wait = {};
    for (; !details.empty(); details = details.subspan(1)) {
      const SampleKey key = profile.events.KeyOf(details.front());
      if (names[key.task].tid != waker.who.tid) break;
      if (waker.meanwhile.empty()) wait = key;
      waker.meanwhile.push_back(DoingOf(names, key, details.front().value));
    }
    if (details.empty()) break;
  }
}

Stall StallOf(const Profile& profile, const Event& event) {
  const Dictionary& names = profile.names;
  const SampleKey key = profile.events.KeyOf(event);
  Stall stall{.start = event.start,
              .length = event.length,
              .ongoing = event.ongoing,
              .began_earlier = event.began_earlier,
              .idle = key.idle == Idle::kYes,
              .who = WhoIs(names, key.task),
              .type = key.type,
              .reason = key.reason,
              .place = PlaceOf(names, key.stack),
              .quota = std::string(names[key.quota])};
  if (key.type == SampleType::kBlocked) {
    AddWakers(profile, event, stall);
    return stall;
  }
  for (const Event& detail : profile.events.DetailsOf(event)) {
    stall.rivals.push_back(DoingOf(names, profile.events.KeyOf(detail), detail.value));
  }
  // Too short for a sample, or behind what is not sampled.
  if (stall.rivals.empty() && key.cause != TaskId::kNone && key.cause_kind == CauseKind::kNone) {
    stall.rivals.push_back({WhoIs(names, key.cause)});
  }
  return stall;
}

// What was not kept, of the waits that had ended and of those that had not.
class Lack {
 public:
  void Add(const Event& dropped) {
    (dropped.ongoing ? ongoing_ : ended_) += static_cast<double>(dropped.value);
    if (!dropped.ongoing) longest_ = std::max(longest_, dropped.length);
  }

  void Note(ProfileInfo& info) const {
    if (ended_ > 0) {
      info.notes.insert(
          fmt::format("About {} more waits, of up to {}, were too many to keep. `top --type offcpu` counts their time.",
                      FormatCount(std::llround(std::min(ended_, 1e18))), FormatDuration(longest_)));
    }
    if (ongoing_ > 0) {
      info.notes.emplace("Some waits that were in progress were too many to keep. `threads` counts their time.");
    }
  }

 private:
  double ended_ = 0;
  double ongoing_ = 0;
  Duration longest_{};
};

nlohmann::json JsonOf(const Who& who, const Place& place) {
  return {{"pid", who.pid},         {"tid", who.tid},       {"process", who.process},    {"thread", who.thread},
          {"command", who.command}, {"stack", place.stack}, {"function", place.function}};
}

nlohmann::json JsonOf(std::span<const Doing> doings) {
  nlohmann::json list = nlohmann::json::array();
  for (const Doing& doing : doings) {
    nlohmann::json& row = list.emplace_back(JsonOf(doing.who, doing.place));
    row["duration_us"] = Microseconds(doing.time);
    row["type"] = doing.reason == WaitReason::kUnknown ? NameOf(doing.reason) : NameOf(doing.type);
    if (IsWait(doing.type)) row["reason"] = NameOf(doing.reason);
  }
  return list;
}

nlohmann::json JsonOf(std::span<const Waker> wakers) {
  if (wakers.empty()) return nullptr;
  nlohmann::json waker = JsonOf(wakers.front().who, wakers.front().place);
  waker["meanwhile"] = JsonOf(wakers.front().meanwhile);
  waker["waker"] = JsonOf(wakers.subspan(1));
  return waker;
}

}  // namespace

Result<Stalls> FindStalls(const FetchProfile& fetch, ProfileQuery query, const StallsRequest& request) {
  Selection& selection = query.selection;
  if (selection.type != TypeChoice::kBlocked && selection.type != TypeChoice::kRunnable) {
    selection.type = TypeChoice::kOffCpu;
  }
  selection.with_samples = false;
  selection.events = kStalls;
  Result<Profile> profile = fetch(query);
  PROFD_TRY(profile);
  ThinEvents(*profile);

  Stalls stalls{.info = profile->info};
  stalls.info.grain = {};  // of samples, which were not asked for
  std::vector<const Event*> found;
  Lack lack;
  for (const Event& event : profile->events.list()) {
    if (event.length < request.over) continue;
    if (profile->events.KeyOf(event).idle == Idle::kYes && !selection.include_idle) continue;
    if (event.kind == EventKind::kStallsDropped) {
      lack.Add(event);
    } else if (event.end() > query.since && event.start < query.until.value_or(WallTime::max())) {
      found.push_back(&event);
    }
  }
  lack.Note(stalls.info);
  std::ranges::stable_sort(found, std::greater(), &Event::length);
  if (request.limit != 0 && found.size() > request.limit) {
    stalls.rows_left_out = found.size() - request.limit;
    found.resize(request.limit);
  }
  if (request.order == StallOrder::kTime) std::ranges::stable_sort(found, {}, &Event::start);
  for (const Event* event : found) stalls.rows.push_back(StallOf(*profile, *event));
  return stalls;
}

std::string TimeOfDay(WallTime time) {
  return fmt::format("{}.{:03}", FormatLocalTime(time, "%T"),
                     time.time_since_epoch() / std::chrono::milliseconds(1) % 1000);
}

std::string Describe(const Who& who) {
  if (who.pid == 0) return who.command;
  if (who.kind == TaskKind::kKernelThread) return who.thread;
  if (who.tid == who.pid || who.tid == 0) return fmt::format("{} (pid {})", who.command, who.pid);
  if (who.thread == who.process) return fmt::format("thread {} of {} (pid {})", who.tid, who.command, who.pid);
  return fmt::format("{} (tid {}) of {} (pid {})", who.thread, who.tid, who.command, who.pid);
}

std::string DescribeLength(const Stall& stall) {
  return fmt::format("{}{}", stall.MayBeLonger() ? "at least " : "", FormatDuration(stall.length));
}

std::vector<std::string> DescribeCause(const Stall& stall) {
  std::vector<std::string> lines;
  if (!stall.quota.empty()) lines.push_back(fmt::format("held by the CPU quota of {}", stall.quota));
  for (const Doing& rival : stall.rivals) {
    lines.push_back(fmt::format("{} had the CPU {}{}", Describe(rival.who),
                                rival.time == Duration() ? "last" : "for about " + FormatDuration(rival.time),
                                why::InFunction(rival.place.function)));
  }
  for (const Waker& waker : stall.wakers) {
    if (waker.who.kind == TaskKind::kInterrupt && stall.reason == WaitReason::kSleep) break;
    std::string line = fmt::format("{} {}", lines.empty() ? "woken by" : "behind", Describe(waker.who));
    if (waker.who.kind != TaskKind::kInterrupt) line += why::InFunction(waker.place.function);
    if (!waker.meanwhile.empty()) {
      const Doing main = why::MainDoing(waker.meanwhile);
      line += fmt::format(", which meanwhile {} for {}", why::DescribeDoing(main), FormatDuration(main.time));
    }
    lines.push_back(std::move(line));
  }
  return lines;
}

std::string StallsToJson(const Stalls& stalls) {
  nlohmann::json report = CoverageJson(stalls.info);
  report["rows_left_out"] = stalls.rows_left_out;
  report["rows"] = nlohmann::json::array();
  for (const Stall& stall : stalls.rows) {
    nlohmann::json& row = report["rows"].emplace_back(JsonOf(stall.who, stall.place));
    row.update({{"start_us", Microseconds(stall.start.time_since_epoch())},
                {"duration_us", Microseconds(stall.length)},
                {"type", NameOf(stall.type)},
                {"reason", NameOf(stall.reason)},
                {"ongoing", stall.ongoing},
                {"began_earlier", stall.began_earlier},
                {"idle", stall.idle},
                {"waker", JsonOf(stall.wakers)},
                {"cause", DescribeCause(stall)}});
    if (!stall.quota.empty()) row["quota"] = stall.quota;
    if (stall.type == SampleType::kRunnable) row["rivals"] = JsonOf(stall.rivals);
  }
  return DumpJson(report);
}

}  // namespace profd
