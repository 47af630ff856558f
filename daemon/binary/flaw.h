#pragma once

#include <string_view>

#include "daemon/binary/binaries.h"
#include "daemon/binary/protocol.h"

namespace profd {

// For an error of HoldMappedFile, HoldPath or OpenForReading.
Flaw FlawOf(const Error& error);
BinaryReport ExplainFlaw(Flaw flaw, std::string_view path, std::string_view build_id);

}  // namespace profd
