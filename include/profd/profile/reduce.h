// The one way to make a profile smaller, for collection, roll-ups, queries and the push. Totals stay exact, and no
// function's share is biased.
#pragma once

#include <array>
#include <boost/unordered/unordered_flat_set.hpp>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include "profd/profile/profile.h"

namespace profd {

// In place of a name that had to be given up.
inline constexpr std::string_view kOtherProcesses = "[other]";

// For each SampleType, the value from which a sample is sure to be kept as it is.
using Grains = std::array<int64_t, kSampleTypes.size()>;

// The finest grains that leave about `most` samples of each type.
Grains GrainsToLeave(std::span<const Sample> samples, size_t most);

// The labels that are given up. Each step includes those before it.
enum class Loss : uint8_t {
  kNothing,
  kThreadIds,  // what does not survive a roll-up, but for the pid
  kIds,
  kThreadNames,
  kProcessNames,  // the cgroup, unit and container stay
  kAllNames,
};

struct Reduction {
  Loss samples = Loss::kNothing;
  Loss threads = Loss::kNothing;  // their rows are small, and keep their labels for longer
  // Before the last step, these processes lose only CPU numbers, and these names stay.
  boost::unordered_flat_set<int32_t> kept_pids;
  std::set<std::string, std::less<>> kept_names;
  // Lighter samples are drawn from by weight, as a lower sampling rate would have, so stacks stay whole. Only samples
  // that differ in nothing but their stack and waker trade time.
  Grains grains{};
};

// A dictionary that is only read, as the store has while it decodes.
class NameSource {
 public:
  virtual ~NameSource() = default;
  virtual std::string_view operator[](StringId id) const = 0;
  virtual Frame operator[](FrameId id) const = 0;
  virtual std::span<const FrameId> operator[](StackId id) const = 0;
  virtual Task operator[](TaskId id) const = 0;
};

struct ProfileView {
  const ProfileInfo& info;
  const NameSource& names;
  std::span<const Sample> samples;
  std::span<const ThreadRow> threads;
  const Events& events;  // keep all their labels
};

// As Profile::Merge, but copies only what the reduction leaves. The info of `to` says what was given up.
void AddReduced(const ProfileView& from, const Reduction& reduction, Profile& to);
void AddReduced(const Profile& from, const Reduction& reduction, Profile& to);

// A sum that stays within a limit of memory, by giving up as little as will do.
class BoundedSum {
 public:
  explicit BoundedSum(size_t limit) : limit_(limit) {}

  // Null while nothing has been given up. What is added must be reduced like this, so that no thread is counted in
  // part with its ids and in part without.
  const Reduction* reduction() const { return reduced_ ? &reduction_ : nullptr; }
  // Add to it, and then call Fit.
  Profile& profile() { return profile_; }
  void Fit();

 private:
  bool HasManyEvents() const;
  bool GiveUpMore();
  void Lose(Loss samples, Loss threads);

  size_t limit_;
  bool reduced_ = false;
  Reduction reduction_;
  size_t most_ = 0;  // samples of a type that were last aimed at
  Profile profile_;
};

// Brings a profile that has outgrown `limit` bytes well under it. Returns whether it had to.
bool ReduceToFit(Profile& profile, size_t limit);

}  // namespace profd
