#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "profd/base/clock.h"
#include "profd/base/result.h"
#include "profd/base/url.h"
#include "profd/query/top.h"

namespace profd {

inline constexpr Duration kDefaultQueryLength = std::chrono::minutes(1);

// GET /v1/profile. The daemon applies the selection, and the client does not apply it again.
struct ProfileQuery {
  Selection selection;
  WallTime since;                 // the epoch for "start": all that there is
  std::optional<WallTime> until;  // none for "now", which includes the window in progress
  bool final = false;             // a private daemon stops collecting first
  bool since_is_default = false;  // the user did not choose it. Never sent
  bool with_stacks = true;        // without, a sample has only its task, type and reason
  bool operator==(const ProfileQuery&) const = default;
};

// Gives the selected profile, from the history or a file.
using FetchProfile = std::function<Result<Profile>(const ProfileQuery&)>;

Parameters ToParameters(const ProfileQuery& query);

// Takes since, until, final, stacks, samples, memory, event and the selectors, and refuses any other name. Times are as
// ParseTime reads them, or "start". Without `since`, the range is `default_length` long.
Result<ProfileQuery> ParseProfileQuery(const Parameters& parameters, WallTime now,
                                       Duration default_length = kDefaultQueryLength);

// Answers are in whole windows. This narrows a baseline that ends before `other` starts, or starts after it ends, so
// that it has no window in common with the range that the answer to `other` has `covered`, and fails if that
// leaves nothing. Where the user's ranges overlap, it only adds a note to `covered`.
Result<ProfileQuery> ApartFrom(ProfileQuery baseline, const ProfileQuery& other, ProfileInfo& covered);

// GET /v1/top
struct TopQuery {
  ProfileQuery profile;
  TopRequest top;
};

Parameters ToParameters(const TopQuery& query);
Result<TopQuery> ParseTopQuery(const Parameters& parameters, WallTime now);

// A selector has one name, as a query parameter and as a command-line option.
struct SelectorInfo {
  std::string_view name;
  std::string_view value_name;  // empty for a flag, whose parameter is "1"
  std::string_view help;
};

std::span<const SelectorInfo> Selectors();
// Adds to a list, and replaces anything else.
Result<> SetSelector(Selection& selection, std::string_view name, std::string_view value);

}  // namespace profd
