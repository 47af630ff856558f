#pragma once

#include <cstddef>
#include <vector>

#include "profd/base/memo.h"
#include "profd/profile/profile.h"

namespace profd {

// The place in a non-empty stack of the function that asked to wait: the innermost user frame that is not in a
// language's runtime, or else the innermost user frame, or else the innermost frame outside the scheduler.
size_t WaitSite(const Dictionary& names, StackId stack);

// Tells the waits of threads that have nothing to do from waits that hold something up.
class IdleJudge {
 public:
  explicit IdleJudge(const Profile& profile);

  // True where a thread that hardly ran was blocked on anything but a held lock, the disk, a page, or a peer with
  // which it is exchanging data.
  bool IsIdle(const SampleKey& key);

 private:
  const Dictionary& names_;
  std::vector<bool> hardly_ran_;  // by task
  std::vector<bool> never_ran_;
  Memo<StackId, bool> acquires_lock_;
};

}  // namespace profd
