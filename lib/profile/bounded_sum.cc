#include <algorithm>
#include <map>

#include "lib/profile/resample.h"
#include "profd/base/file.h"
#include "profd/profile/long_waits.h"
#include "profd/profile/reduce.h"
#include "profd/profile/thinning.h"

namespace profd {
namespace {

// Shares of the limit. The rest is room to grow, so that rebuilding stays rare.
constexpr double kFullShare = 0.6;
constexpr double kAimedShare = 0.45;
constexpr double kThreadsShare = 0.35;
constexpr size_t kBytesPerRow = sizeof(ThreadRow) + sizeof(Task) + 32;  // with their indexes
// Bytes of the limit for each thread or name that is spared, and for each stack of a type that is kept before names go.
constexpr size_t kBytesPerSpared = 5 * kKiB;
constexpr ptrdiff_t kSamplesPerEvent = 8;
constexpr ptrdiff_t kFewEvents = 64;

Loss Next(Loss loss) { return std::min(static_cast<Loss>(Index(loss) + 1), Loss::kAllNames); }

// By task. Blocked time dwarfs CPU time and says little, so it counts only between tasks that are otherwise equal.
std::vector<double> Weights(const Profile& profile) {
  constexpr double kBlockedWeight = 1e-9;
  std::vector<double> weights(profile.names.task_count());
  for (const auto& [key, amount] : profile.samples()) {
    weights[Index(key.task)] +=
        static_cast<double>(amount.value) * (key.type == SampleType::kBlocked ? kBlockedWeight : 1);
  }
  for (const auto& [task, totals] : profile.threads()) weights[Index(task)] += static_cast<double>(totals.cpu.count());
  return weights;
}

// The heaviest values of a label that have no more than `room` tasks between them. `tasks_count` is false where
// the tasks of a value will become one.
template <typename Value>
std::vector<Value> Heaviest(const Profile& profile, Value Task::* label, size_t room, bool tasks_count) {
  struct Group {
    double weight = 0;
    size_t tasks = 0;
  };
  std::map<Value, Group> by_value;
  const std::vector<double> weights = Weights(profile);
  for (size_t task = 1; task < weights.size(); ++task) {
    Group& group = by_value[profile.names[static_cast<TaskId>(task)].*label];
    group = {group.weight + weights[task], tasks_count ? group.tasks + 1 : 1};
  }
  std::vector<std::pair<Value, Group>> groups(by_value.begin(), by_value.end());
  std::ranges::stable_sort(groups, std::greater(), [](const auto& entry) { return entry.second.weight; });
  std::vector<Value> values;
  for (const auto& [value, group] : groups) {
    if (value == Value{} || group.tasks > room) continue;
    room -= group.tasks;
    values.push_back(value);
  }
  return values;
}

// Resampling leaves at least one sample of each.
size_t CountPools(const Profile& profile) {
  Interner<uint32_t, SampleKey> pools;
  for (const Sample& sample : profile.samples()) pools.Intern(PoolKey(sample.key));
  return pools.size();
}

size_t MostSamplesOfAType(const Profile& profile) {
  std::array<size_t, Grains().size()> counts{};
  for (const Sample& sample : profile.samples()) ++counts[Index(sample.key.type)];
  return std::ranges::max(counts);
}

}  // namespace

void BoundedSum::Fit() {
  if (profile_.MemoryBytes() <= limit_) return;
  while (static_cast<double>(profile_.MemoryBytes()) > kFullShare * static_cast<double>(limit_) && HasManyEvents()) {
    HalveEvents(profile_);
    Profile smaller;  // without the names that only those had
    AddReduced(profile_, {}, smaller);
    profile_ = std::move(smaller);
  }
  if (profile_.MemoryBytes() <= limit_) return;
  reduced_ = true;
  SettleLongWaits(profile_, OlderClaims::kKeep);  // while their parts are still exact
  // A process that was spared may have gone on to start any number of threads.
  const std::vector<int32_t> pids = Heaviest(profile_, &Task::pid, limit_ / kBytesPerSpared, true);
  boost::unordered_flat_set<int32_t> kept;
  for (const int32_t pid : pids) {
    if (reduction_.samples == Loss::kNothing || reduction_.kept_pids.contains(pid)) kept.insert(pid);
  }
  bool changed = std::exchange(reduction_.kept_pids, kept) != kept && reduction_.samples != Loss::kNothing;
  most_ = MostSamplesOfAType(profile_);
  while (static_cast<double>(profile_.MemoryBytes()) > kFullShare * static_cast<double>(limit_) &&
         (std::exchange(changed, false) || GiveUpMore())) {
    Profile smaller;
    AddReduced(profile_, reduction_, smaller);
    profile_ = std::move(smaller);
  }
}

// Sums come before times.
bool BoundedSum::HasManyEvents() const {
  return std::ranges::distance(profile_.events.list()) >
         std::max(std::ssize(profile_.samples()) / kSamplesPerEvent, kFewEvents);
}

// Ids go once they leave no room for a choice of stacks, and names only when little else is left.
bool BoundedSum::GiveUpMore() {
  if (HasManyEvents()) {
    HalveEvents(profile_);
    return true;
  }
  const auto limit = static_cast<double>(limit_);
  const auto rows = static_cast<double>(profile_.threads().size() * kBytesPerRow);
  if (rows > kThreadsShare * limit && reduction_.threads < Loss::kAllNames) {
    Lose(std::max(reduction_.samples, Next(reduction_.threads)), Next(reduction_.threads));
    return true;
  }
  const double staying = std::max(kAimedShare * limit - rows, 0.0) /
                         std::max(static_cast<double>(profile_.MemoryBytes()) - rows, limit * kAimedShare);
  const auto part_of = [&](size_t count) { return static_cast<size_t>(static_cast<double>(count) * staying); };
  const size_t samples = profile_.samples().size();
  const size_t pools = CountPools(profile_);
  const bool crowded = reduction_.samples < Loss::kIds && 2 * pools > part_of(samples);
  const size_t most = part_of(std::min(most_, MostSamplesOfAType(profile_)));
  // With few stacks left and still no room, it is either their depth or the names that fill the memory.
  const bool exhausted = most_ <= 1 || (most < limit_ / kBytesPerSpared && pools > part_of(samples));
  if ((crowded || exhausted) && reduction_.samples < Loss::kAllNames) {
    Lose(Next(reduction_.samples), most_ <= 1 ? Next(reduction_.samples) : reduction_.threads);
    return true;
  }
  if (most_ <= 1) return false;
  most_ = most;
  std::ranges::transform(GrainsToLeave(profile_.samples(), most), reduction_.grains, reduction_.grains.begin(),
                         std::ranges::max);
  return true;
}

void BoundedSum::Lose(Loss samples, Loss threads) {
  if (samples == Loss::kProcessNames && reduction_.samples < samples) {
    for (const StringId name : Heaviest(profile_, &Task::process, limit_ / kBytesPerSpared, false)) {
      reduction_.kept_names.emplace(profile_.names[name]);
    }
  }
  reduction_.samples = samples;
  reduction_.threads = threads;
}

bool ReduceToFit(Profile& profile, size_t limit) {
  if (profile.MemoryBytes() <= limit) return false;
  BoundedSum sum(limit);
  sum.profile() = std::move(profile);
  sum.Fit();
  profile = std::move(sum.profile());
  return sum.reduction() != nullptr;
}

}  // namespace profd
