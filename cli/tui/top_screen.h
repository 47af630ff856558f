#pragma once

#include <string>

#include "cli/common/source.h"
#include "profd/api/profile_query.h"
#include "profd/query/top.h"

namespace profd::cli::tui {

// The full-screen `profctl top`, on the terminal that is standard output. It returns when the user quits, and fails
// before touching the terminal if the first profile cannot be had. `input` is the file's name, if the source is one.
// Without a request it opens on processes, or on functions for a file that has fewer than two.
Result<> RunTopScreen(const ProfileSource& source, const ProfileQuery& query, const std::optional<TopRequest>& request,
                      const std::string& input);

}  // namespace profd::cli::tui
