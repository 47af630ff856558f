#pragma once

#include <cstddef>

#include "profd/base/cpu_clock.h"

namespace profd::collect {

size_t ResidentBytes();

}  // namespace profd::collect
