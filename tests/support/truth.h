#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace profd::test {

// What a workload measured of itself. Times are microseconds.
using Truth = std::map<std::string, int64_t>;

// Reads the "NAME VALUE" lines, adding up those of one name, and passes over any others.
Truth ParseTruth(std::string_view output);

}  // namespace profd::test
