#include "profd/http/message.h"

#include "profd/base/text.h"

namespace profd {

std::string_view HttpRequest::Header(std::string_view lower_case_name) const {
  const auto found = headers.find(lower_case_name);
  return found == headers.end() ? std::string_view() : found->second;
}

HttpResponse HttpError(int status, std::string_view message) {
  return {.status = status, .body = Printable(message) + "\n"};
}

bool TokensMatch(std::string_view offered, std::string_view expected) {
  if (expected.empty()) return false;
  volatile size_t difference = offered.size() ^ expected.size();  // volatile rules out an early exit
  for (size_t i = 0; i < offered.size(); ++i) {
    difference = difference | static_cast<unsigned char>(offered[i] ^ expected[i % expected.size()]);
  }
  return difference == 0;
}

}  // namespace profd
