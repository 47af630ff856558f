// A recording's events, as one field that profile.proto does not have. docs/formats.md defines it.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "profd/base/result.h"
#include "profd/profile/events.h"

namespace profd::recording {

// `sample_of` gives the place among the file's samples of one with the event's key.
std::string WriteEvents(const Events& events, const std::function<uint32_t(const Event&)>& sample_of);
// `keys` are those of the file's samples. Throws protozero::exception or std::out_of_range if it is damaged.
Result<Events> ReadEvents(std::string_view bytes, const std::vector<SampleKey>& keys);

}  // namespace profd::recording
