#pragma once

#include <string>

#include "cli/common/options.h"
#include "profd/api/profile_query.h"

namespace profd::cli {

// The SELECT options.
struct SelectOptions {
  std::string input;
  std::string since;
  std::string until;
  Selection selection;
  bool type_is_default = true;

  void Declare(Options& options);
  // Without --since, the range is `default_length` long, or all of --input. Errors are usage errors.
  Result<ProfileQuery> Query(Duration default_length = kDefaultQueryLength) const;
};

}  // namespace profd::cli
