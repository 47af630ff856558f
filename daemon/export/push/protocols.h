// All that differs between the servers that profd pushes to.
#pragma once

#include <array>
#include <map>
#include <string>
#include <string_view>

#include "daemon/export/push/push_options.h"
#include "profd/base/result.h"
#include "profd/query/selection.h"

namespace profd::push {

using Labels = std::map<std::string, std::string>;

// One kind of profile of one container or unit.
struct Series {
  TypeChoice type = TypeChoice::kCpu;  // or kOffCpu or kMemory
  Labels labels;                       // by their names in Pyroscope; none is empty, and all are valid UTF-8
  auto operator<=>(const Series&) const = default;
};

struct Encoded {
  std::string body;
  size_t uncompressed_bytes = 0;
};

struct Wire {
  std::string_view path;
  std::array<const char*, 2> headers;
  // A request with one profile: Pyroscope keeps what it can of a request that it fails, so a retry would repeat the
  // rest. The samples have no labels but their type.
  Encoded (*encode)(const Profile& profile, const Series& series, Labels configured);
  // Fails if the body of a successful answer says that the profile was rejected all the same.
  Result<> (*check_answer)(std::string_view body);
};

extern const Wire kPyroscopeWire;
extern const Wire kOtlpWire;

inline const Wire& WireOf(Protocol protocol) { return protocol == Protocol::kOtlp ? kOtlpWire : kPyroscopeWire; }

}  // namespace profd::push
