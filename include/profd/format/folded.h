#pragma once

#include <string>
#include <string_view>

#include "profd/base/result.h"
#include "profd/profile/profile.h"

namespace profd {

struct FoldedOptions {
  bool threads = false;
  bool lines = false;
  bool wakers = false;
  bool count_samples = false;  // in place of microseconds or the event's count
};

std::string WriteFolded(const Profile& profile, const FoldedOptions& options = {});
// Two values a line: the first profile's times `factor`, and the second's.
std::string WriteFoldedDiff(const Profile& before, const Profile& after, double factor,
                            const FoldedOptions& options = {});

// The format does not say whether a line starts with a process, so every name becomes a frame, no sample has a task,
// and values are samples/count.
Result<Profile> ReadFolded(std::string_view text);

}  // namespace profd
