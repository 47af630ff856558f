#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "daemon/collect/collector.h"
#include "daemon/export/push/push_options.h"
#include "profd/base/default_socket.h"
#include "profd/http/server.h"

namespace profd::config {

// Read when it exists and no other file is named.
inline constexpr std::string_view kDefaultConfigPath = "/etc/profd/profd.yaml";

struct Config {
  std::string socket = std::string(kDefaultSocket);
  std::string state_dir = "/var/lib/profd";
  collect::CollectorOptions collector;
  std::optional<TcpAddress> listen = TcpAddress{"127.0.0.1", 14099};
  std::string token;  // a secret
  size_t max_metric_names = 200;
  size_t history_max_size = 256 * kMiB;
  Duration history_max_age = std::chrono::days(7);
  push::PushOptions push;
  bool operator==(const Config&) const = default;
};

struct MachineSize {
  int cpus = 0;
  size_t memory = 0;
};
MachineSize ThisMachine();

// With the limits that suit the machine.
Config DefaultConfig(const MachineSize& machine = ThisMachine());

// CheckSamplerOptions, which knows what the kernel allows.
using SamplerCheck = std::function<Result<>(const sampler::SamplerOptions&)>;

// Applies a file to the defaults, and reads the token files that it names. Errors start with "FILE:LINE: ".
Result<Config> LoadConfig(const std::string& path, const SamplerCheck& check);

}  // namespace profd::config
