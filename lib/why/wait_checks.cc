// Findings about being blocked in the middle of a job: often, or now and then for long.

#include <map>

#include "lib/why/places.h"
#include "lib/why/service.h"
#include "profd/base/units.h"

namespace profd::why {
namespace {

struct Obstacle {
  std::string_view kind;
  WaitReason reason;
  double least_of_life;
  double least_of_work;  // of the time that its threads ran, or would have
  bool has_holder;       // its waker is to blame, and not only the messenger
};

// Every service spends some of its time on the disk and with its peers, so those must take more of it.
constexpr auto kObstacles = std::to_array<Obstacle>({
    {"lock", WaitReason::kLock, 0.1, 0.1, true},
    {"gil", WaitReason::kGil, 0.1, 0.1, true},
    {"gc", WaitReason::kGc, 0.1, 0.1, false},
    {"disk", WaitReason::kDisk, 0.15, 0.2, false},
    {"paging", WaitReason::kPageFault, 0.1, 0.1, false},
    {"peer", WaitReason::kNetwork, 0.25, 0.5, true},
    {"stopped", WaitReason::kStopped, 0.1, 0.1, false},
});

// However rare, a freeze is what someone is called out for.
constexpr double kLeastStallWeight = 0.02;
// In a recording, waits far shorter than a stall are exact too.
constexpr int kMostUnkept = 100;

struct Blame {
  Who who;
  Doing doing;  // what it mostly did meanwhile, if that is known
  std::string released_in;
  double share = 0;  // 0 if nobody is to blame
};

Duration LengthOf(std::span<const Stall* const> stalls) {
  Duration length{};
  for (const Stall* stall : stalls) length += stall->length;
  return length;
}

Blame BlameOfStalls(std::span<const Stall* const> stalls) {
  using Key = std::tuple<std::string, WaitReason, std::string>;
  std::map<Key, Duration> times;
  std::map<Key, Blame> blames;
  std::map<Key, std::map<int32_t, Duration>> by_pid;
  std::map<std::pair<Key, int32_t>, Who> processes;
  for (const Stall* stall : stalls) {
    const Waker* root = RootOf(*stall);
    if (root == nullptr) continue;
    const Doing doing = MainDoing(root->meanwhile);
    if (doing.reason == stall->reason && doing.place.function == stall->place.function) continue;  // only ahead of it
    const Key key{root->who.command, doing.reason, doing.place.function};
    times[key] += stall->length;
    by_pid[key][root->who.pid] += stall->length;
    blames.try_emplace(key, Blame{.doing = doing, .released_in = root->place.function});
    Who& process = processes.try_emplace({key, root->who.pid}, root->who).first->second;
    if (process.tid != root->who.tid) process.tid = 0;
  }
  const auto [key, time] = Longest(times);
  const auto [pid, its_time] = Longest(by_pid[key]);
  Blame& blame = blames[key];
  blame.who = processes[{key, pid}];
  // Processes that take turns are blamed by their command.
  const bool is_one = its_time > time / 2;
  if (!is_one) blame.who.pid = 0;
  blame.share = Ratio(is_one ? its_time : time, LengthOf(stalls));
  return blame;
}

// For waits too short to be stalls, which have only their wakers. A lock that is passed along a queue is let go where
// it was waited for, so any other place that ends a good part of the waits says more.
Blame BlameOfSums(const Dictionary& names, const Share& waits, const std::string& site) {
  constexpr double kGoodPart = 0.15;
  std::map<std::pair<int32_t, std::string>, Duration> times;
  std::map<int32_t, Who> processes;
  for (const auto& [key, amount] : waits.samples) {
    Who who = WhoIs(names, key.waker);
    if (key.waker == TaskId::kNone || who.kind != TaskKind::kUser || key.waker_stack == StackId::kEmpty) continue;
    times[{who.pid, PlaceOf(names, key.waker_stack).function}] += Duration(amount.value);
    who.tid = 0;
    processes.try_emplace(who.pid, who);
  }
  auto longest = Longest(times);
  std::erase_if(times, [&](const auto& entry) { return entry.first.second == site; });
  if (Ratio(Longest(times).second, waits.time) >= kGoodPart) longest = Longest(times);
  const auto& [waker, time] = longest;
  return {.who = processes[waker.first], .released_in = waker.second, .share = Ratio(time, waits.time)};
}

void AddBlame(const Obstacle& obstacle, const Blame& blame, Finding& finding) {
  if (blame.share == 0) return;
  finding.pid = blame.who.pid;
  finding.text += fmt::format(" {:.0f}% of that ", 100 * blame.share);
  if (blame.doing.time > Duration() && blame.doing.reason != WaitReason::kUnknown) {
    finding.text += fmt::format("was behind {}, which meanwhile {}.", Describe(blame.who), DescribeDoing(blame.doing));
    finding.function = blame.doing.place.function;
    return;
  }
  const std::string where = InFunction(blame.released_in);
  finding.text += obstacle.reason == WaitReason::kGil
                      ? fmt::format("was while {} held it{}.", Describe(blame.who), where)
                      : fmt::format("was ended by {}{}.", Describe(blame.who), where);
  if (!blame.released_in.empty()) finding.function = blame.released_in;
}

Finding FindingOfSums(const Evidence& evidence, const Service& service, const Obstacle& obstacle, const Share& waits,
                      std::span<const Stall* const> stalls) {
  const CallTally::Heaviest site = CallsOf(evidence.profile.names, waits.samples).Main();
  std::string where = InFunction(site.function);
  if (!where.empty() && Ratio(site.time, waits.time) < 0.95) {
    where = fmt::format(", {:.0f}% of it{}", 100 * Ratio(site.time, waits.time), where);
  }
  Finding finding{
      .kind = std::string(obstacle.kind),
      .text = fmt::format("{} {} for {}{}.", service.name, DescribeDoing({.reason = obstacle.reason}),
                          DescribeTime(waits.time, service), where),
      .function = site.function,
      .time = waits.time,
      .weight = Ratio(waits.time, evidence.span),
      .next = StepFor(service, "top", {{"type", "blocked"}, {"reason", std::string(NameOf(obstacle.reason))}})};
  if (!obstacle.has_holder) return finding;
  // The stalls that were kept speak for all the long waits.
  Duration in_long_waits{};
  for (const auto& [key, amount] : waits.samples)
    in_long_waits += Duration(key.basis == Basis::kExact ? amount.value : 0);
  if (in_long_waits > waits.time / 2 && LengthOf(stalls) > waits.time / kMostUnkept) {
    const Blame blame = BlameOfStalls(stalls);
    AddBlame(obstacle, blame, finding);
    if (blame.share == 0 && stalls.front()->ongoing && !stalls.front()->began_earlier) {
      finding.text += fmt::format(" One wait began at {}, and had not ended by {}.", TimeOfDay(stalls.front()->start),
                                  TimeOfDay(stalls.front()->start + stalls.front()->length));
    }
    finding.next = StepFor(service, "stalls", {{"reason", std::string(NameOf(obstacle.reason))}});
  } else {
    AddBlame(obstacle, BlameOfSums(evidence.profile.names, waits, site.function), finding);
    if (finding.pid != 0) finding.next.options.emplace_back("by", "waker");
  }
  return finding;
}

Finding FindingOfStalls(const Evidence& evidence, const Service& service, const Obstacle& obstacle,
                        std::span<const Stall* const> stalls) {
  const Stall& worst = *stalls.front();
  const std::string what = DescribeDoing({.reason = obstacle.reason, .place = worst.place});
  Finding finding{.kind = "stalls",
                  .text = fmt::format("{} stalled {}. At {} it {} for {}.", service.name,
                                      stalls.size() == 1 ? "once"
                                                         : fmt::format("{} times, for {} in all", stalls.size(),
                                                                       FormatDuration(LengthOf(stalls))),
                                      TimeOfDay(worst.start), what, DescribeLength(worst)),
                  .function = worst.place.function,
                  .time = LengthOf(stalls),
                  .weight = kLeastStallWeight + Ratio(LengthOf(stalls), evidence.span),
                  .next = StepFor(service, "stalls", {{"reason", std::string(NameOf(obstacle.reason))}})};
  if (obstacle.has_holder) AddBlame(obstacle, BlameOfStalls(stalls), finding);
  return finding;
}

}  // namespace

void CheckWaits(const Evidence& evidence, const Service& service, Findings& findings) {
  if (service.kind != TaskKind::kUser) return;
  const Duration running = ShareOf(service, [](const SampleKey& key) { return !IsWait(key.type); }).time;
  for (const Obstacle& obstacle : kObstacles) {
    const Share waits = ShareOf(service, [&](const SampleKey& key) {
      return key.reason == obstacle.reason && key.idle != Idle::kYes && key.cause_kind == CauseKind::kNone;
    });
    std::vector<const Stall*> stalls;
    std::ranges::copy_if(service.stalls, std::back_inserter(stalls),
                         [&](const Stall* stall) { return stall->reason == obstacle.reason; });
    if (Ratio(waits.time, service.life) >= obstacle.least_of_life &&
        Ratio(waits.time, waits.time + running) >= obstacle.least_of_work) {
      findings.push_back(FindingOfSums(evidence, service, obstacle, waits, stalls));
      continue;
    }
    std::erase_if(stalls, [](const Stall* stall) { return !IsAlarming(*stall); });
    if (!stalls.empty()) findings.push_back(FindingOfStalls(evidence, service, obstacle, stalls));
  }
}

}  // namespace profd::why
