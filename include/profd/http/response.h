#pragma once

#include <string>
#include <string_view>

#include "profd/base/result.h"
#include "profd/http/message.h"

namespace profd {

// Its status, content type and body. What is not HTTP fails with EPROTO, and what is cut short with ECONNRESET.
Result<HttpResponse> ParseResponse(std::string_view response);

// The same for only the body of a 2xx response. Any other status fails with the server's own message and no code.
Result<std::string> ResponseBody(std::string_view response);

}  // namespace profd
