#pragma once

#include <protozero/types.hpp>

// The field numbers of profile.proto.
namespace profd::pprof {

using Tag = protozero::pbf_tag_type;

namespace profile {
inline constexpr Tag kSampleType = 1, kSample = 2, kMapping = 3, kLocation = 4, kFunction = 5, kString = 6, kTime = 9,
                     kDuration = 10, kPeriodType = 11, kPeriod = 12, kComment = 13, kDefaultSampleType = 14;
inline constexpr Tag kEvents = 7001;  // ours: other readers skip it
}  // namespace profile
namespace events {
inline constexpr Tag kKindName = 1, kKind = 2, kSample = 3, kStart = 4, kLength = 5, kValue = 6, kFlags = 7;
}
namespace value_type {
inline constexpr Tag kType = 1, kUnit = 2;
}
namespace sample {
inline constexpr Tag kLocation = 1, kValue = 2, kLabel = 3;
}
namespace label {
inline constexpr Tag kKey = 1, kText = 2, kNumber = 3, kUnit = 4;
}
namespace mapping {
inline constexpr Tag kId = 1, kStart = 2, kOffset = 4, kFile = 5, kBuildId = 6, kHasFunctions = 7, kHasFiles = 8,
                     kHasLines = 9, kHasInlined = 10;
}
namespace location {
inline constexpr Tag kId = 1, kMapping = 2, kAddress = 3, kLine = 4;
}
namespace line {
inline constexpr Tag kFunction = 1, kLine = 2;
}
namespace function {
inline constexpr Tag kId = 1, kName = 2, kSystemName = 3, kFile = 4, kStartLine = 5;
}

}  // namespace profd::pprof
