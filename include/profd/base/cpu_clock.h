#pragma once

#include <ctime>

#include "profd/base/clock.h"

namespace profd {

inline Duration ReadClock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

inline Duration ProcessCpuTime() { return ReadClock(CLOCK_PROCESS_CPUTIME_ID); }
inline Duration ThreadCpuTime() { return ReadClock(CLOCK_THREAD_CPUTIME_ID); }

}  // namespace profd
