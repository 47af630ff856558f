#include "daemon/serve/requests.h"

#include "daemon/config/values.h"
#include "profd/api/profile_query.h"
#include "profd/api/status.h"
#include "profd/base/calendar.h"
#include "profd/base/text.h"
#include "profd/base/units.h"
#include "profd/http/server.h"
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
  for (const auto shape : {ConfigValue::Shape::kScalar, ConfigValue::Shape::kList}) {
    const ConfigValue value{.shape = shape, .items = {std::string(input)}, .directory = "/etc"};
    RequireExplained(value.Flag());
    RequireExplained(value.Size(1));
    RequireExplained(value.Length(Duration(1)));
    if (const auto number = value.Number(1, 1000)) Require(*number >= 1 && *number <= 1000, "a number is in range");
    if (const auto cores = value.Cores()) Require(*cores >= 0, "cores are a number");
    for (const auto read : {&ConfigValue::Path, &ConfigValue::Url, &ConfigValue::Word, &ConfigValue::Cgroup}) {
      RequireExplained(value.List(read));
    }
  }
  RequireExplained(ConfigValue{.shape = ConfigValue::Shape::kMap, .entries = {{std::string(input), "x"}}}.Labels());
  RequireExplained(ParseTcpAddress(input));
  RequireExplained(ParseSeconds(input));
  if (const auto duration = ParseDuration(input)) Require(*duration >= Duration(), "a duration is not negative");
  RequireExplained(ParseTime(input, kSomeTime));
  Require(ValidUtf8(Printable(input)) == Printable(input), "printable text is valid UTF-8");
}

void HttpQuery(std::string_view input) {
  const Result<Parameters> parameters = DecodeParameters(input);
  if (!parameters) return;
  Require(DecodeParameters(EncodeParameters(*parameters)).value() == *parameters, "parameters survive the round trip");
  RequireExplained(ParseBurst(*parameters));
  RequireExplained(ParseScrape(*parameters, TypeChoice::kCpu));
  RequireExplained(ParseTimeline(*parameters, kSomeTime));
  if (const auto query = ParseProfileQuery(*parameters, kSomeTime)) {
    const auto again = ParseProfileQuery(ToParameters(*query), kSomeTime);
    Require(again && *again == *query, "a query survives the round trip");
  }
}

void StatusJson(std::string_view input) {
  if (const Result<Status> status = StatusFromJson(input)) StatusToJson(*status);
}

const bool kRequests = Register("config_values", ConfigValues) && Register("http_query", HttpQuery) &&
                       Register("status_json", StatusJson, [] { return StatusToJson({.scope_cgroups = {"/a"}}); });

}  // namespace
}  // namespace profd::fuzz
