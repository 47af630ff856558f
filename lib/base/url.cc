#include "profd/base/url.h"

#include <charconv>
#include <cstdint>

#include "profd/base/text.h"

namespace profd {
namespace {

void AppendPercentEncoded(std::string& out, std::string_view text) {
  for (const char c : text) {
    const bool plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
                       std::string_view("-._~/:").find(c) != std::string_view::npos;
    if (plain) {
      out += c;
    } else {
      out += fmt::format("%{:02X}", static_cast<uint8_t>(c));
    }
  }
}

Result<std::string> PercentDecode(std::string_view text) {
  std::string out;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '%') {
      out += text[at] == '+' ? ' ' : text[at];
      continue;
    }
    const std::string_view digits = text.substr(at + 1, 2);
    uint8_t byte = 0;
    if (std::from_chars(digits.begin(), digits.end(), byte, 16).ptr - digits.begin() != 2) {
      return Fail("a % in a query must be followed by two hexadecimal digits: write a percent sign as %25");
    }
    out += static_cast<char>(byte);
    at += 2;
  }
  return out;
}

}  // namespace

std::string EncodeParameters(const Parameters& parameters) {
  std::string query;
  for (const auto& [name, value] : parameters) {
    if (!query.empty()) query += '&';
    AppendPercentEncoded(query, name);
    query += '=';
    AppendPercentEncoded(query, value);
  }
  return query;
}

Result<Parameters> DecodeParameters(std::string_view query) {
  Parameters parameters;
  for (const std::string_view pair : Split(query, '&')) {
    const size_t equals = pair.find('=');
    auto name = PercentDecode(pair.substr(0, equals));
    auto value = PercentDecode(equals == std::string_view::npos ? "" : pair.substr(equals + 1));
    PROFD_TRY(name);
    PROFD_TRY(value);
    parameters.emplace_back(std::move(*name), std::move(*value));
  }
  return parameters;
}

}  // namespace profd
