#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace profd {

// No request has a body.
struct HttpRequest {
  std::string method;
  std::string path;                                         // as sent
  std::string query;                                        // what follows the "?", still percent-encoded
  std::map<std::string, std::string, std::less<>> headers;  // by lower-case name
  std::optional<uid_t> peer_uid;                            // on a Unix socket

  // Empty if the header is missing.
  std::string_view Header(std::string_view lower_case_name) const;
};

struct HttpResponse {
  int status = 200;
  std::string content_type = "text/plain; charset=utf-8";
  std::string body;
  std::map<std::string, std::string> headers;
};

// A response whose body is the message, as one printable line.
HttpResponse HttpError(int status, std::string_view message);

// Takes the same time wherever the two differ.
bool TokensMatch(std::string_view offered, std::string_view expected);

}  // namespace profd
