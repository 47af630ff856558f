#include "daemon/collect/stall_explainer.h"

#include "daemon/account/meanwhile.h"
#include "profd/profile/thinning.h"

namespace profd::collect {
namespace {

constexpr size_t kStallsInWindow = 64;
constexpr size_t kStallsInRecordedWindow = 8192;

}  // namespace

void StallExplainer::Explain(Profile& slice, const Profile* before) const {
  ThinEvents(slice, {.stalls = all_events_ ? kStallsInRecordedWindow : kStallsInWindow});
  std::vector<std::shared_ptr<const Profile>> held;
  std::vector<const Profile*> windows;
  for (const std::weak_ptr<const Profile>& window : earlier_) {
    if (held.emplace_back(window.lock())) windows.push_back(held.back().get());
  }
  if (before != nullptr) windows.push_back(before);
  windows.push_back(&slice);
  // Only those that lead up to the slice without a gap.
  const auto gap = std::adjacent_find(
      windows.rbegin(), windows.rend(),
      [](const Profile* later, const Profile* earlier) { return earlier->info.range.end != later->info.range.start; });
  account::AddMeanwhile(slice, {gap == windows.rend() ? windows.begin() : gap.base() - 1, windows.end()});
}

void StallExplainer::Remember(const std::shared_ptr<const Profile>& settled) {
  std::erase_if(earlier_, [](const std::weak_ptr<const Profile>& window) { return window.expired(); });
  earlier_.push_back(settled);
}

}  // namespace profd::collect
