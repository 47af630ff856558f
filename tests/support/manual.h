#pragma once

#include <string>
#include <vector>

namespace profd::test {

// The commands under EXAMPLES in a manual page, as `man` shows them. Tests run as root, so sudo is left out.
std::vector<std::string> ManualExamples(const std::string& page_file);

}  // namespace profd::test
