#pragma once

#include <string>

#include "profd/profile/dictionary.h"

namespace profd {

// What a profile server calls the task's service. It is the same after a restart and for every replica, and never
// empty. It depends on the task's kind and on the labels of its cgroup, and may not be valid UTF-8.
std::string ServiceName(const Dictionary& names, const Task& task);

}  // namespace profd
