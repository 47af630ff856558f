#pragma once

#include <string>
#include <vector>

namespace profd::test {

struct HttpAnswer {
  long status = 0;
  std::string body;
};

// Throws if no answer comes.
HttpAnswer HttpCall(const std::string& method, const std::string& url, const std::vector<std::string>& headers = {},
                    const std::string& body = "");

}  // namespace profd::test
