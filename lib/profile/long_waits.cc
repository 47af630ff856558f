#include "profd/profile/long_waits.h"

#include <algorithm>
#include <cmath>

namespace profd {
namespace {

using std::chrono::milliseconds;

// Labels have 32 bits, so this wraps every 49 days. Only differences are used.
uint32_t WrappedMs(WallTime time) { return std::chrono::floor<milliseconds>(time).time_since_epoch().count(); }

bool Claims(const Sample& sample) { return sample.key.waited_ms != 0; }

SampleKey WithoutClaim(SampleKey key) {
  key.waited_ms = key.waited_until = 0;
  return key;
}

// What the parts of one wait have in common.
SampleKey PlaceOf(SampleKey key) {
  key.waker = TaskId::kNone;
  key.waker_stack = StackId::kEmpty;
  key.basis = Basis::kExact;
  return WithoutClaim(key);
}

// Where the earlier parts are if they have been rolled up, and the end has not.
SampleKey WithoutIds(Dictionary& names, SampleKey key) {
  Task task = names[key.task];
  DropIds(kTaskLabels, task);
  DropIds(kSampleLabels, key);
  key.task = names.Intern(task);
  return key;
}

}  // namespace

void ClaimEarlierWait(Duration waited, WallTime window_start, SampleKey& key, Amount& amount) {
  waited = std::min<Duration>(waited, milliseconds(INT32_MAX));
  key.waited_ms = static_cast<int32_t>(std::chrono::ceil<milliseconds>(waited).count());
  key.waited_until = static_cast<int32_t>(WrappedMs(window_start));
  amount.earlier = waited.count();
}

void SettleLongWaits(Profile& profile, OlderClaims older) {
  if (std::ranges::none_of(profile.samples(), Claims)) return;
  std::vector<Sample> samples = std::exchange(profile.EditSamples(), {});
  boost::unordered_flat_map<SampleKey, std::vector<Amount*>, BytesHash> unclaimed;
  for (auto& [key, amount] : samples) {
    if (key.type != SampleType::kBlocked || key.waker != TaskId::kNone) continue;
    std::vector<Amount*>& parts = unclaimed[PlaceOf(key)];
    parts.insert(key.basis == Basis::kExact ? parts.begin() : parts.end(), &amount);
  }

  const double per_ms = profile.info.in_microseconds ? 1e3 : 1e6;
  const uint32_t start = WrappedMs(profile.info.range.start);
  for (Sample& sample : samples) {
    if (!Claims(sample)) continue;
    auto& [key, amount] = sample;
    // Several waits share a key only if they are equally long.
    const double waits = std::max(std::round(static_cast<double>(amount.earlier) / (key.waited_ms * per_ms)), 1.0);
    const uint32_t within_ms = static_cast<uint32_t>(key.waited_until) - start;
    const bool began_before = std::cmp_less(within_ms, key.waited_ms);
    int64_t wanted =
        began_before ? std::min<int64_t>(std::llround(waits * within_ms * per_ms), amount.earlier) : amount.earlier;
    amount.earlier -= wanted;
    if (key.waker == TaskId::kNone) wanted = 0;
    for (const SampleKey& place : {PlaceOf(key), WithoutIds(profile.names, PlaceOf(key))}) {
      for (Amount* part : unclaimed[place]) {
        const int64_t moved = std::min(wanted, part->value);
        wanted -= moved;
        part->value -= moved;
        amount.value += moved;
        if (moved > 0 && part->value == 0) amount.samples += std::exchange(part->samples, 0);
      }
    }
    if (older == OlderClaims::kKeep && began_before) {
      key.waited_ms -= static_cast<int32_t>(within_ms);
      key.waited_until = static_cast<int32_t>(start);
    } else {
      key = WithoutClaim(key);
      amount.earlier = 0;
    }
  }
  for (const auto& [key, amount] : samples) {
    if (amount.value != 0 || amount.samples != 0 || amount.earlier != 0) profile.Add(key, amount);
  }
}

}  // namespace profd
