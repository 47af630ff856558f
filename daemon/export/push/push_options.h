#pragma once

#include <array>
#include <map>
#include <string>
#include <string_view>

#include "profd/base/clock.h"
#include "profd/base/file.h"

namespace profd::push {

enum class Protocol : uint8_t { kPyroscope, kOtlp };
constexpr auto NamesOf(Protocol) { return std::to_array<std::string_view>({"pyroscope", "otlp"}); }

// The labels that tell series apart. A configured label takes the place of any other.
inline constexpr auto kReservedLabels =
    std::to_array<std::string_view>({"service_name", "unit", "container", "pod_uid", "service.name",
                                     "systemd.unit.name", "container.id", "k8s.pod.uid"});

struct PushOptions {
  std::string url;  // of the server, without the path of the service; empty is off
  Protocol protocol = Protocol::kPyroscope;
  Duration interval = std::chrono::seconds(10);
  bool off_cpu = true;
  bool memory = true;
  std::map<std::string, std::string> labels;
  std::string user;   // with one, the token is a password
  std::string token;  // a secret
  std::string tenant;
  std::string ca_file;
  size_t queue_size = 2 * kMiB;
  bool operator==(const PushOptions&) const = default;
};

}  // namespace profd::push
