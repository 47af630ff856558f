#pragma once

#include <string>

#include "profd/query/selection.h"

namespace profd {

// ", comm redis-server, no-kthreads", to follow a heading: every selector in use but the type.
std::string SelectorWords(const Selection& selection);

}  // namespace profd
