#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "profd/base/pieces.h"
#include "profd/profile/profile.h"

namespace profd {

struct FoldedOptions {
  bool threads = false;
  bool lines = false;
  bool wakers = false;
  bool count_samples = false;  // in place of microseconds or the event's count
};

std::string WriteFolded(const Profile& profile, const FoldedOptions& options = {});
Result<> WriteFolded(const Profile& profile, const FoldedOptions& options, const WritePiece& write);
// Two values a line: the first profile's times `factor`, and the second's.
std::string WriteFoldedDiff(const Profile& before, const Profile& after, double factor,
                            const FoldedOptions& options = {});

// The format does not say whether a line starts with a process, so every name becomes a frame, no sample has a task,
// and values are samples/count.
Result<Profile> ReadFolded(std::string_view text);
// `next` gives whole lines, and none at the end.
Result<Profile> ReadFoldedPieces(const std::function<Result<std::string_view>()>& next);

}  // namespace profd
