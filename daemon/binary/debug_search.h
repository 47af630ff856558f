#pragma once

#include <vector>

#include "daemon/binary/held_file.h"

namespace profd {

// Opens the files that may be the wanted one, in the places where gdb looks. The reader checks which is. May block.
std::vector<UniqueFd> OpenDebugCandidates(const WantedFile& wanted, const FileOrigin& origin,
                                          const BinaryOptions& options);

}  // namespace profd
