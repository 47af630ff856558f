#pragma once

#include <string>

#include "profd/flame/flame.h"

namespace profd {

// What the values of the stack lines measure.
Measure DrawnMeasure(const Profile& profile, const FlameOptions& options);

// "nanoseconds", "bytes", or what is counted: "page faults".
std::string UnitWord(const Measure& measure);

// "redis.pb.gz: blocked time, thread bio_aof"
std::string Heading(const Profile& profile, const FlameOptions& options);

}  // namespace profd
