#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "profd/base/result.h"
#include "profd/profile/profile.h"

namespace profd {

enum class TypeChoice : uint8_t { kCpu, kRunnable, kBlocked, kOffCpu, kWall, kMemory };
enum class KernelThreads : uint8_t { kInclude, kOnly, kExclude };
enum class Charge : uint8_t { kTask, kCause };

constexpr auto NamesOf(TypeChoice) {
  return std::to_array<std::string_view>({"cpu", "runnable", "blocked", "offcpu", "wall", "memory"});
}
constexpr auto NamesOf(Charge) { return std::to_array<std::string_view>({"task", "cause"}); }

// Names the row of samples that have no unit, container or the like, and selects them.
inline constexpr std::string_view kNoName = "[none]";
// The same for samples that are not waits, by reason.
inline constexpr std::string_view kRunningReason = "running";

// The SELECT options of every front end, apart from the time range.
struct Selection {
  TypeChoice type = TypeChoice::kCpu;
  // The wanted values of labels, by their option: {{"comm", {"nginx"}}, {"cpu", {"0", "4-7"}}}.
  std::map<std::string, std::vector<std::string>, std::less<>> labels;
  KernelThreads kernel_threads = KernelThreads::kInclude;
  std::string focus;
  std::string ignore;
  Charge charge = Charge::kTask;
  bool include_idle = false;  // keep the waits of kernel threads that have nothing to do
  bool native = false;        // keep a runtime's own frames between script frames
  // What the answer holds. These are no options of a user's.
  bool with_samples = true;
  bool with_memory = false;  // whatever the type
  EventKinds events;
  bool operator==(const Selection&) const = default;
};

// All that a recording holds.
inline Selection Everything() {
  return {.type = TypeChoice::kWall, .include_idle = true, .native = true, .with_memory = true, .events = kAllEvents};
}

// Checks a typed value of the label with this option, and adds it.
Result<> AddLabelValue(Selection& selection, std::string_view option, std::string_view text);

bool Includes(TypeChoice choice, SampleType type);
bool Includes(const Selection& selection, SampleType type);
// Whether it keeps only part of a thread's time of one type, so that thread totals say more than its samples.
bool SplitsThreads(const Selection& selection);
// Whether it names a label that does not survive a roll-up.
bool SelectsByIds(const Selection& selection);
// What the values of the chosen samples measure. Fails for wall time where CPU samples are not time.
Result<Measure> MeasureOf(const ProfileInfo& info, TypeChoice choice);
// "/system.slice" for "system.slice/" and for "/sys/fs/cgroup/system.slice".
std::string CgroupPath(std::string_view typed);

// A checked Selection, ready to apply to many profiles.
class Selector {
 public:
  static Result<Selector> Create(Selection selection);
  Selector(Selector&&) noexcept;
  Selector& operator=(Selector&&) noexcept;
  ~Selector();

  // Adds to `into` all of `from` that Apply may need, for selecting from several profiles as from one.
  void Gather(const Profile& from, Profile& into) const;
  // Leaves the matching samples, threads and events, with unsampled time divided among the stacks of the selected
  // threads. Under Charge::kCause, moved samples have the cause as their task and "[kworker]" as their outermost frame.
  void Apply(Profile& profile) const;

 private:
  struct Compiled;
  explicit Selector(std::unique_ptr<Compiled> compiled);
  std::unique_ptr<Compiled> compiled_;
};

Result<Profile> Select(const Profile& from, Selection selection);

}  // namespace profd
