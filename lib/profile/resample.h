#pragma once

#include <functional>
#include <vector>

#include "profd/profile/reduce.h"

namespace profd {

// The finest grain that leaves about `most` of these, which is at least 1.
int64_t GrainToLeave(std::vector<int64_t> values, size_t most);

// What samples must have in common to trade time.
SampleKey PoolKey(SampleKey key);

// Draws from the samples that are lighter than their grain. A stack that `stands_alone` trades no time with others.
// Returns the grains that did merge some.
Grains Resample(std::vector<Sample>& samples, const Grains& grains, const std::function<bool(StackId)>& stands_alone,
                uint64_t seed);

}  // namespace profd
