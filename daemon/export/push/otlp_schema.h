// Field numbers of opentelemetry-proto 1.11.0. Its profiles are alpha, and were last renumbered in 1.10.0.
#pragma once

#include <protozero/types.hpp>

namespace profd::push::otlp {

using Tag = protozero::pbf_tag_type;

// clang-format off
namespace request { enum : Tag { kResourceProfiles = 1, kDictionary = 2 }; }
namespace resource_profiles { enum : Tag { kResource = 1, kScopeProfiles = 2 }; }
namespace resource { enum : Tag { kAttribute = 1 }; }
namespace scope_profiles { enum : Tag { kScope = 1, kProfile = 2 }; }
namespace scope { enum : Tag { kName = 1, kVersion = 2 }; }
namespace profile {
enum : Tag { kSampleType = 1, kSample = 2, kTime = 3, kDuration = 4, kPeriodType = 5, kPeriod = 6, kId = 7 };
}
namespace value_type { enum : Tag { kType = 1, kUnit = 2 }; }
namespace sample { enum : Tag { kStack = 1, kAttributes = 2, kValues = 4 }; }
namespace dictionary {
enum : Tag { kMapping = 1, kLocation = 2, kFunction = 3, kLink = 4, kString = 5, kAttribute = 6, kStack = 7 };
}
namespace mapping { enum : Tag { kFile = 4, kAttributes = 5 }; }
namespace location { enum : Tag { kMapping = 1, kLine = 3, kAttributes = 4 }; }
namespace line { enum : Tag { kFunction = 1, kLine = 2 }; }
namespace function { enum : Tag { kName = 1, kFile = 3, kStartLine = 4 }; }
namespace link { enum : Tag { kTraceId = 1, kSpanId = 2 }; }
namespace stack { enum : Tag { kLocations = 1 }; }
namespace key_value { enum : Tag { kKey = 1, kValue = 2 }; }
namespace any_value { enum : Tag { kString = 1, kArray = 5 }; }
namespace array_value { enum : Tag { kValue = 1 }; }
namespace response { enum : Tag { kPartialSuccess = 1 }; }
namespace partial_success { enum : Tag { kRejected = 1, kMessage = 2 }; }
// clang-format on

}  // namespace profd::push::otlp
