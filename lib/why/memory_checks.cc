// The findings that a process was killed for want of memory, and that one keeps growing.

#include <algorithm>
#include <map>

#include "lib/why/places.h"
#include "lib/why/service.h"
#include "profd/base/calendar.h"
#include "profd/base/file.h"
#include "profd/base/units.h"
#include "profd/query/diff.h"
#include "profd/query/memory.h"

namespace profd::why {
namespace {

using namespace std::chrono_literals;

constexpr double kKillWeight = 10;  // nothing that slows a service is worse
constexpr double kGrowthWeight = 0.25;
constexpr int kSteps = 20;
constexpr size_t kLeastReadings = 4;
constexpr size_t kMostGrowers = 2;
constexpr Duration kWarmUp = 10min;

// What it takes to be called growth. Heaps and caches fill at first, so a young process must do more.
struct Bar {
  Duration length;
  int64_t bytes;
};
constexpr Bar kBarWhenWarm = {30s, 16 * kMiB};
constexpr Bar kBarWhenYoung = {45s, 64 * kMiB};
constexpr double kLeastShare = 0.02;  // of its size

const Selection kMemory{.type = TypeChoice::kMemory};

struct Grower {
  std::string function;
  int64_t bytes = 0;
};

// The functions with a good part of the growth. With nothing before, that is all that is held.
std::vector<Grower> GrowersBetween(const Profile& before, const Profile& after, int64_t growth) {
  const auto top = [](const Profile& profile) { return ComputeTop(profile, {}, kMemory).value_or(Top{}); };
  std::vector<Grower> growers;
  for (const DiffRow& row : ComputeDiff(top(before), top(after), GroupKey::kFunction, 1)) {
    const int64_t bytes = row.self_after - row.self_before;
    if (row.name != kNotSampledFrame && bytes >= growth / 5) growers.push_back({row.name, std::min(bytes, growth)});
  }
  std::ranges::stable_sort(growers, std::greater(), &Grower::bytes);
  growers.resize(std::min(growers.size(), kMostGrowers));
  return growers;
}

std::string DescribeGrowers(const std::vector<Grower>& growers) {
  if (growers.empty()) return "No function that was sampled has much of that.";
  std::string text = fmt::format("{} grew it by about {}", growers[0].function, FormatSize(growers[0].bytes));
  if (growers.size() > 1) text += fmt::format(", and {} by {}", growers[1].function, FormatSize(growers[1].bytes));
  return text + ".";
}

Finding DescribeKill(const Profile& profile, const Event& kill, size_t kills) {
  const SampleKey key = profile.events.KeyOf(kill);
  const Who victim = WhoIs(profile.names, key.task);
  const Profile held = MemoryOfVictim(profile, kill);
  const std::vector<Grower> growers = GrowersBetween({}, held, TotalValue(held));
  std::string text = fmt::format(
      "{} was killed by the OOM killer at {}{}: {}. It held {}. {}", Describe(victim), TimeOfDay(kill.start),
      kills == 1 ? "" : fmt::format(", the last of at least {} kills", kills),
      key.quota == StringId::kEmpty
          ? fmt::format("the machine, with {}, ran out of memory", FormatSize(kill.value))
          : fmt::format("the cgroup {} reached its limit of {}", profile.names[key.quota], FormatSize(kill.value)),
      FormatSize(TotalValue(held)), DescribeGrowers(growers));
  if (const Who trigger = WhoIs(profile.names, key.waker); trigger.pid != victim.pid && trigger.pid != 0) {
    text += fmt::format(" The request that set it off came from {}{}.", Describe(trigger),
                        InFunction(PlaceOf(profile.names, key.waker_stack).function));
  }
  const auto with_it = std::ranges::count_if(profile.events.list(), [&](const Event& other) {
    return other.kind == EventKind::kOomKill && &other != &kill && &MainKill(profile, other) == &kill;
  });
  if (with_it > 0)
    text += with_it == 1 ? " Another process was killed with it." : " Other processes were killed with it.";
  text += " Allocators reuse pages, so to see who holds them, run it under `profctl record --heap`.";
  return {.kind = "oom_kill",
          .text = std::move(text),
          .function = growers.empty() ? "" : growers[0].function,
          .pid = victim.pid,
          .weight = kKillWeight,
          .next = {"top",
                   {{"killed", ""},
                    {"pid", std::to_string(victim.pid)},
                    {"since", FormatLocalTime(kill.start - 1min)},
                    {"until", FormatLocalTime(kill.start + 1min)}}}};
}

// A process, or all that run one command where the history has no pids.
struct Subject {
  std::string command;
  std::string unit;
  int32_t pid = 0;
  auto operator<=>(const Subject&) const = default;
};

struct Reading {
  WallTime time;
  int64_t bytes = 0;
};
using Readings = std::vector<Reading>;

struct Rise {
  Reading from;
  Reading to;
};

struct Level {
  WallTime time;
  bool has_pids = true;
  std::map<Subject, int64_t> bytes;
};

Parameters SelectorsOf(const Subject& subject) {
  if (subject.pid != 0) return {{"pid", std::to_string(subject.pid)}};
  if (subject.unit.empty()) return {{"command", subject.command}};
  return {{"unit", subject.unit}, {"command", subject.command}};
}

Profile MemoryAt(const Evidence& evidence, WallTime time, const Subject* subject = nullptr) {
  ProfileQuery query{.selection = {.type = TypeChoice::kMemory, .labels = evidence.query.selection.labels},
                     .since = time - 1min,
                     .until = time,
                     .with_stacks = subject != nullptr};
  if (subject != nullptr) {
    query.selection.labels["command"] = {subject->command};
    if (!subject->unit.empty()) query.selection.labels["unit"] = {subject->unit};
    if (subject->pid != 0) query.selection.labels["pid"] = {std::to_string(subject->pid)};
  }
  Result<Profile> profile = evidence.fetch(query);
  return profile ? std::move(*profile) : Profile();
}

Level LevelAt(const Evidence& evidence, WallTime time) {
  const Profile profile = MemoryAt(evidence, time);
  Level level{profile.info.range.end};
  for (const auto& [key, amount] : profile.samples()) {
    const Task task = profile.names[key.task];
    level.has_pids &= task.pid != 0;
    level.bytes[{std::string(CommandOf(profile.names, task)), std::string(profile.names[task.unit]), task.pid}] +=
        amount.value;
  }
  return level;
}

// Of the subjects that are there at the end.
std::map<Subject, Readings> ReadLevels(const Evidence& evidence) {
  const TimeRange range = evidence.profile.info.range;
  std::vector<Level> levels;
  const Duration step = std::max<Duration>((range.end - range.start) / kSteps, 10s);
  for (WallTime time = range.end; time > range.start; time -= step) {
    Level level = LevelAt(evidence, time);
    if (level.time != WallTime() && (levels.empty() || level.time < levels.back().time))
      levels.push_back(std::move(level));
  }
  const bool by_pid = std::ranges::all_of(levels, &Level::has_pids);
  std::map<Subject, Readings> subjects;
  for (const Level& level : std::views::reverse(levels)) {
    for (const auto& [subject, bytes] : level.bytes) {
      Readings& readings = subjects[{subject.command, subject.unit, by_pid ? subject.pid : 0}];
      if (readings.empty() || readings.back().time != level.time) readings.push_back({level.time});
      readings.back().bytes += bytes;
    }
  }
  std::erase_if(subjects, [&](const auto& entry) { return entry.second.back().time != levels.front().time; });
  return subjects;
}

double Rate(const Reading& from, const Reading& to) {
  return static_cast<double>(to.bytes - from.bytes) / Seconds(to.time - from.time);
}

// The rise that is still going on. It must take half of the readings, and neither flatten out nor come from one jump.
std::optional<Rise> SteadyRise(const Readings& readings) {
  size_t first = readings.size() - 1;
  while (first > 0 && readings[first - 1].bytes < readings[first].bytes) --first;
  const std::span rise = std::span(readings).subspan(first);
  if (rise.size() < kLeastReadings || 2 * rise.size() < readings.size()) return std::nullopt;
  std::vector<double> rates;
  for (size_t i = 1; i < rise.size(); ++i) rates.push_back(Rate(rise[i - 1], rise[i]));
  const double mean = Rate(rise.front(), rise.back());
  const bool goes_on = Rate(rise[rise.size() / 2], rise.back()) >= 0.7 * mean && rates.back() >= 0.4 * mean;
  std::ranges::sort(rates);
  if (!goes_on || rates[rates.size() / 2] < mean / 2) return std::nullopt;
  return Rise{rise.front(), rise.back()};
}

// The lowest of each `run` readings, which leaves out what comes and goes.
Readings Floors(const Readings& readings, size_t run) {
  Readings floors;
  for (size_t first = readings.size() % run; first < readings.size(); first += run)
    floors.push_back(std::ranges::min(std::span(readings).subspan(first, run), {}, &Reading::bytes));
  return floors;
}

// It must be well above the largest fall in the range, as a heap that is collected rises too.
std::optional<Rise> FindRise(const Readings& readings) {
  int64_t peak = 0;
  int64_t fall = 0;
  size_t since_peak = 0;
  size_t longest_pause = 0;  // between two peaks
  for (const Reading& reading : readings) {
    if (reading.bytes > peak) {
      peak = reading.bytes;
      longest_pause = std::max(longest_pause, std::exchange(since_peak, 0));
    } else {
      fall = std::max(fall, peak - reading.bytes);
      ++since_peak;
    }
  }
  if (since_peak > longest_pause) return std::nullopt;  // it has stopped
  for (size_t run = 1; run * kLeastReadings <= readings.size(); ++run) {
    const std::optional<Rise> rise = SteadyRise(Floors(readings, run));
    if (rise && rise->to.bytes - rise->from.bytes > 2 * fall) return rise;
  }
  return std::nullopt;
}

bool Clears(const Bar& bar, const Rise& rise) {
  const auto& [from, to] = rise;
  const int64_t growth = to.bytes - from.bytes;
  return to.time - from.time >= bar.length && growth >= bar.bytes &&
         static_cast<double>(growth) >= kLeastShare * static_cast<double>(to.bytes);
}

Finding DescribeGrowth(const Evidence& evidence, const Subject& subject, const Rise& rise, bool is_warm) {
  const auto& [from, to] = rise;
  const std::vector<Grower> growers = GrowersBetween(MemoryAt(evidence, from.time, &subject),
                                                     MemoryAt(evidence, to.time, &subject), to.bytes - from.bytes);
  const std::string pid = subject.pid == 0 ? "PID" : std::to_string(subject.pid);
  Parameters options = SelectorsOf(subject);
  options.insert(options.begin(), {"type", "memory"});
  options.insert(options.end(), {{"baseline-until", FormatLocalTime(from.time)},
                                 {"since", FormatLocalTime(to.time - 1min)},
                                 {"until", FormatLocalTime(to.time)}});
  return {.kind = "memory_growth",
          .text = fmt::format(
              "{} keeps growing: from {} to {} in {}, which is {} a minute{}. {} Allocators reuse pages, "
              "so to see who holds them, run `sudo profctl record --heap -p {} -d 30s`.",
              Describe({.pid = subject.pid, .command = subject.command}), FormatSize(from.bytes), FormatSize(to.bytes),
              FormatDuration(to.time - from.time), FormatSize(static_cast<int64_t>(60 * Rate(from, to))),
              is_warm ? "" : ", though it may only be warming up", DescribeGrowers(growers), pid),
          .function = growers.empty() ? "" : growers[0].function,
          .pid = subject.pid,
          .weight = kGrowthWeight * (2 - static_cast<double>(from.bytes) / static_cast<double>(to.bytes)),
          .next = {"diff", std::move(options)}};
}

}  // namespace

void CheckKills(const Evidence& evidence, Findings& findings) {
  const Profile& profile = evidence.profile;
  std::map<std::string, std::vector<const Event*>> by_command;
  for (const Event& event : profile.events.list()) {
    if (event.kind != EventKind::kOomKill || &MainKill(profile, event) != &event) continue;
    by_command[WhoIs(profile.names, profile.events.KeyOf(event).task).command].push_back(&event);
  }
  for (const auto& [command, kills] : by_command) {
    findings.push_back(DescribeKill(profile, **std::ranges::max_element(kills, {}, &Event::start), kills.size()));
  }
}

void CheckGrowth(const Evidence& evidence, Findings& findings) {
  if (evidence.profile.info.observed < kBarWhenWarm.length) return;
  for (const auto& [subject, readings] : ReadLevels(evidence)) {
    const std::optional<Rise> rise = FindRise(readings);
    if (!rise || !Clears(kBarWhenWarm, *rise)) continue;
    const WallTime warm_since = readings.back().time - kWarmUp;
    const bool is_warm =
        readings.front().time <= warm_since || !MemoryAt(evidence, warm_since, &subject).samples().empty();
    if (is_warm || Clears(kBarWhenYoung, *rise)) findings.push_back(DescribeGrowth(evidence, subject, *rise, is_warm));
  }
}

}  // namespace profd::why
