#pragma once

#include <deque>
#include <memory>

#include "profd/profile/profile.h"

namespace profd::collect {

// Keeps a slice's events to their budget, and explains its stalls from the slices that others still hold.
class StallExplainer {
 public:
  explicit StallExplainer(bool all_events) : all_events_(all_events) {}

  // `before` is the part of the open window that the slice follows, if there is one.
  void Explain(Profile& slice, const Profile* before) const;
  // For each slice that no later one will replace.
  void Remember(const std::shared_ptr<const Profile>& settled);

 private:
  bool all_events_;
  std::deque<std::weak_ptr<const Profile>> earlier_;
};

}  // namespace profd::collect
