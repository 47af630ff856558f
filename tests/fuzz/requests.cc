#include "daemon/serve/requests.h"

#include "daemon/config/config.h"
#include "daemon/config/values.h"
#include "profd/api/profile_query.h"
#include "profd/api/status.h"
#include "profd/api/timeline_query.h"
#include "profd/base/calendar.h"
#include "profd/base/text.h"
#include "profd/base/units.h"
#include "profd/http/response.h"
#include "profd/http/server.h"
#include "tests/fuzz/memory_file.h"
#include "tests/fuzz/target.h"

namespace profd::fuzz {
namespace {

constexpr WallTime kSomeTime{std::chrono::seconds(1'800'000'000)};

template <typename T>
void RequireExplained(const Result<T>& result) {
  Require(result || !result.error().message.empty(), "a refusal says why");
}

// All but Secret, which would read whatever file the input names.
void ConfigValues(std::string_view input) {
  for (const auto shape : {config::ConfigValue::Shape::kScalar, config::ConfigValue::Shape::kList}) {
    const config::ConfigValue value{.shape = shape, .items = {std::string(input)}, .directory = "/etc"};
    RequireExplained(value.Flag());
    RequireExplained(value.Size(1));
    RequireExplained(value.Length(Duration(1)));
    if (const auto number = value.Number(1, 1000)) Require(*number >= 1 && *number <= 1000, "a number is in range");
    if (const auto cores = value.Cores()) Require(*cores >= 0, "cores are a number");
    for (const auto read : {&config::ConfigValue::Path, &config::ConfigValue::Url, &config::ConfigValue::Word,
                            &config::ConfigValue::Cgroup}) {
      RequireExplained(value.List(read));
    }
  }
  RequireExplained(
      config::ConfigValue{.shape = config::ConfigValue::Shape::kMap, .entries = {{std::string(input), "x"}}}.Labels());
  RequireExplained(ParseTcpAddress(input));
  RequireExplained(ParseSeconds(input));
  if (const auto duration = ParseDuration(input)) Require(*duration >= Duration(), "a duration is not negative");
  RequireExplained(ParseTime(input, kSomeTime));
  Require(ValidUtf8(Printable(input)) == Printable(input), "printable text is valid UTF-8");
}

void ConfigFile(std::string_view input) {
  // A setting that ends in "_file" would read whatever the input names, and an escape could spell one.
  if (input.find("_file") != std::string_view::npos || input.find('\\') != std::string_view::npos) return;
  const MemoryFile file(input);
  RequireExplained(config::LoadConfig(file.path(), [](const sampler::SamplerOptions&) { return Result<>(); }));
}

void HttpAnswer(std::string_view input) {
  const Result<std::string> body = ResponseBody(input);
  RequireExplained(body);
  Require(!body || (input.starts_with("HTTP/1.") && input.substr(8, 2) == " 2" && body->size() < input.size()),
          "a body follows a good head");
}

std::string SomeHttpAnswer() { return "HTTP/1.1 200 OK\r\nServer: profd\r\nContent-Length: 3\r\n\r\n{}\n"; }

void HttpQuery(std::string_view input) {
  const Result<Parameters> parameters = DecodeParameters(input);
  if (!parameters) return;
  Require(DecodeParameters(EncodeParameters(*parameters)).value() == *parameters, "parameters survive the round trip");
  RequireExplained(serve::ParseBurst(*parameters));
  RequireExplained(serve::ParseScrape(*parameters, TypeChoice::kCpu));
  RequireExplained(ParseTimelineQuery(*parameters, kSomeTime));
  if (const auto query = ParseProfileQuery(*parameters, kSomeTime)) {
    const auto again = ParseProfileQuery(ToParameters(*query), kSomeTime);
    Require(again && *again == *query, "a query survives the round trip");
  }
}

void StatusJson(std::string_view input) {
  if (const Result<Status> status = StatusFromJson(input)) StatusToJson(*status);
}

const bool kRequests = Register("config_values", ConfigValues) && Register("config_file", ConfigFile) &&
                       Register("http_query", HttpQuery) && Register("http_response", HttpAnswer, SomeHttpAnswer) &&
                       Register("status_json", StatusJson, [] { return StatusToJson({.scope_cgroups = {"/a"}}); });

}  // namespace
}  // namespace profd::fuzz
