#pragma once

#include <string>

#include "cli/tui/capture.h"

namespace profd::cli::tui {

// A message that was written for the command line, with keys in place of its options.
std::string InKeysTerms(std::string message);
// How to name the selected CPU time, if much of it has no function's name. Otherwise empty.
std::string UnnamedHint(const Profile& selected, const Capture& capture);

}  // namespace profd::cli::tui
