#include "tests/support/manual.h"

#include "profd/base/text.h"
#include "tests/support/process.h"

namespace profd::test {

std::vector<std::string> ManualExamples(const std::string& page_file) {
  // man indents prose by 7 columns, and an example by 7 more.
  constexpr size_t kIndent = 14;
  const std::string page = OutputOf({"man", "--local-file", page_file}, {.env = {"MANWIDTH=120", "LC_ALL=C.UTF-8"}});
  std::vector<std::string> examples;
  for (std::string_view line : Split(std::string_view(page).substr(page.find("\nEXAMPLES\n")), '\n')) {
    if (line.find_first_not_of(' ') != kIndent) continue;
    line.remove_prefix(kIndent);
    if (line.starts_with("sudo ")) line.remove_prefix(line.find(' ') + 1);
    examples.emplace_back(line);
  }
  return examples;
}

}  // namespace profd::test
