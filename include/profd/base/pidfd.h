#pragma once

#include <sys/syscall.h>
#include <sys/types.h>
#include <unistd.h>

#include "profd/base/unique_fd.h"

namespace profd {

// A descriptor that stands for the process. On failure it is empty, and errno says why.
inline UniqueFd OpenPidfd(pid_t pid) { return UniqueFd(static_cast<int>(syscall(SYS_pidfd_open, pid, 0))); }

}  // namespace profd
