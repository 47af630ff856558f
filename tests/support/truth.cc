#include "tests/support/truth.h"

#include <sstream>

namespace profd::test {

Truth ParseTruth(std::string_view output) {
  Truth truth;
  std::istringstream lines{std::string(output)};
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line);
    std::string name;
    int64_t value = 0;
    if (words >> name >> value && words.eof()) truth[name] += value;
  }
  return truth;
}

}  // namespace profd::test
