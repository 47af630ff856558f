#pragma once

#include <optional>
#include <vector>

#include "profd/base/interner.h"

namespace profd {

// Remembers an answer for each id of a dictionary, so that it is worked out once and not once per sample.
template <typename Id, typename T>
class Memo {
 public:
  template <typename Compute>
  T Get(Id id, Compute compute) {
    if (Index(id) >= answers_.size()) answers_.resize(Index(id) + 1);
    std::optional<T>& answer = answers_[Index(id)];
    if (!answer) answer = compute();
    return *answer;
  }

 private:
  std::vector<std::optional<T>> answers_;
};

}  // namespace profd
