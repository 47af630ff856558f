#include "profd/http/response.h"

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

namespace profd {

Result<HttpResponse> ParseResponse(std::string_view response) {
  namespace http = boost::beast::http;
  http::response_parser<http::string_body> parser;
  parser.eager(true);
  parser.body_limit(response.size());
  boost::beast::error_code error;
  parser.put(boost::asio::const_buffer(response.data(), response.size()), error);
  if (!error && parser.need_eof()) parser.put_eof(error);
  if (error && error != http::error::need_more && error != http::error::body_limit) {
    return FailErrno("the response", EPROTO);
  }
  if (error || !parser.is_done()) return FailErrno("the response", ECONNRESET);
  auto& message = parser.get();
  return HttpResponse{.status = static_cast<int>(message.result_int()),
                      .content_type = message[http::field::content_type],
                      .body = std::move(message.body())};
}

Result<std::string> ResponseBody(std::string_view response) {
  Result<HttpResponse> parsed = ParseResponse(response);
  PROFD_TRY(parsed);
  std::string& body = parsed->body;
  if (parsed->status / 100 == 2) return std::move(body);
  const auto first_line = [](std::string_view text) { return text.substr(0, text.find_first_of("\r\n")); };
  return Fail("{}", first_line(first_line(body).empty() ? response : body));
}

}  // namespace profd
