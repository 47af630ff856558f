#pragma once

#include "daemon/account/profile_writer.h"

namespace profd::account {

struct Accounting {
  bool samples_time = true;       // else samples count events, and keep their own weights
  bool interrupts_apart = false;  // the kernel leaves interrupts out of a thread's CPU time
  // A slice with more threads has no room for each one's unsampled time. That is then kept by pool.
  size_t most_threads = SIZE_MAX;
  EventRules events;
};

// Writes a slice so that each thread's stacks add up to its exact totals: the scheduler says how much time there was,
// and stacks only divide it. Timers that are late, throttled or in step with a program then cost precision, not time.
// Time for which a thread has no stack is "[not sampled]".
void Apportion(const RawSlice& slice, const Accounting& accounting, ProfileWriter& writer);

}  // namespace profd::account
