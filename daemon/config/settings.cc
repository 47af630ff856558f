#include "daemon/config/settings.h"

#include <sys/un.h>

#include <array>

#include "profd/profile/choice.h"

namespace profd::config {
namespace {

using namespace std::chrono_literals;
using Given = const ConfigValue&;

Result<> SetSocket(Given value, Config& config) {
  constexpr size_t kLongest = sizeof(sockaddr_un::sun_path) - 1;
  PROFD_TRY(Assign(config.socket, value.Path()));
  if (config.socket.size() > kLongest) return Fail("expected a path of at most {} bytes", kLongest);
  return {};
}

Result<> SetListen(Given value, Config& config) {
  const Result<std::string> text = value.Text();
  PROFD_TRY(text);
  config.listen.reset();
  if (!value.Flag().value_or(true)) return {};
  if (Assign(config.listen, ParseTcpAddress(*text)) && config.listen->port != 0) return {};
  return Fail("expected an IP address and port such as 127.0.0.1:14099, or off, not '{}'", *text);
}

Result<> SetMemoryLimit(Given value, Config& config) {
  return value.Is("auto") ? Result<>() : Assign(config.collector.memory_limit, value.Size(64 * kMiB));
}

Result<> SetCpuLimit(Given value, Config& config) {
  if (value.Is("auto")) return {};
  return Assign(config.collector.cpu_limit, value.Flag().value_or(true) ? value.Cores() : Result<double>(0));
}

Result<> SetStackBudget(Given value, Config& config) {
  if (value.Is("auto")) return {};
  return Assign(config.collector.sampler.off_cpu_stacks_per_second, value.Number(1, 100'000));
}

Result<> SetRuntimeExceptions(Given value, Config& config) {
  PROFD_TRY(Assign(config.collector.runtimes.except, value.List(&ConfigValue::Word)));
  return runtime::CheckLanguageNames(config.collector.runtimes.except);
}

Result<> SetProtocol(Given value, Config& config) {
  const Result<std::string> name = value.Text();
  PROFD_TRY(name);
  return Assign(config.push.protocol, ParseChoice<push::Protocol>(*name));
}

Result<> SetCaFile(Given value, Config& config) {
  PROFD_TRY(Assign(config.push.ca_file, value.Path()));
  PROFD_TRY(ReadFile(config.push.ca_file));
  return {};
}

// clang-format off
constexpr auto kSettings = std::to_array<Setting>({
    {"socket", SetSocket},
    {"state_dir", [](Given v, Config& c) { return Assign(c.state_dir, v.Path()); }},
    {"sampling.frequency", [](Given v, Config& c) {
       return Assign(c.collector.sampler.frequency, v.Number(1, 1'000'000)); }},
    {"sampling.max_stack_size", [](Given v, Config& c) {
       return Assign(c.collector.sampler.max_stack_size, v.Size(0)); }},
    {"sampling.nmi", [](Given v, Config& c) { return Assign(c.collector.sampler.nmi, v.Flag()); }},
    {"off_cpu.stacks", [](Given v, Config& c) { return Assign(c.collector.sampler.off_cpu_stacks, v.Flag()); }},
    {"off_cpu.stacks_per_second", SetStackBudget},
    {"off_cpu.certain_wait", [](Given v, Config& c) { return Assign(c.collector.sampler.certain_wait, v.Length(0s)); }},
    {"memory.enabled", [](Given v, Config& c) { return Assign(c.collector.sampler.memory, v.Flag()); }},
    {"memory.stacks", [](Given v, Config& c) { return Assign(c.collector.sampler.memory_stacks, v.Flag()); }},
    {"counters", [](Given v, Config& c) { return Assign(c.collector.sampler.counters, v.List(&ConfigValue::Word)); }},
    {"scope.cgroups", [](Given v, Config& c) {
       return Assign(c.collector.sampler.scope.cgroups, v.List(&ConfigValue::Cgroup)); }},
    {"symbols.lines", [](Given v, Config& c) { return Assign(c.collector.binaries.lines, v.Flag()); }},
    {"symbols.debug_directories", [](Given v, Config& c) {
       return Assign(c.collector.binaries.debug_directories, v.List(&ConfigValue::Path)); }},
    {"symbols.debuginfod_urls", [](Given v, Config& c) {
       return Assign(c.collector.binaries.debuginfod_urls, v.List(&ConfigValue::Url)); }},
    {"runtimes.enabled", [](Given v, Config& c) { return Assign(c.collector.runtimes.enabled, v.Flag()); }},
    {"runtimes.except", SetRuntimeExceptions},
    {"limits.memory", SetMemoryLimit},
    {"limits.cpu", SetCpuLimit},
    {"http.listen", SetListen},
    {"http.token_file", [](Given v, Config& c) { return Assign(c.token, v.Token()); }},
    {"metrics.max_names", [](Given v, Config& c) { return Assign(c.max_metric_names, v.Number(0, 5'000)); }},
    {"history.max_size", [](Given v, Config& c) { return Assign(c.history_max_size, v.Size(kMiB)); }},
    {"history.max_age", [](Given v, Config& c) { return Assign(c.history_max_age, v.Length(10s)); }},
    {"push.url", [](Given v, Config& c) { return Assign(c.push.url, v.Url()); }},
    {"push.protocol", SetProtocol},
    {"push.interval", [](Given v, Config& c) { return Assign(c.push.interval, v.Length(10s)); }},
    {"push.off_cpu", [](Given v, Config& c) { return Assign(c.push.off_cpu, v.Flag()); }},
    {"push.memory", [](Given v, Config& c) { return Assign(c.push.memory, v.Flag()); }},
    {"push.labels", [](Given v, Config& c) { return Assign(c.push.labels, v.Labels()); }},
    {"push.user", [](Given v, Config& c) { return Assign(c.push.user, v.Word()); }},
    {"push.token_file", [](Given v, Config& c) { return Assign(c.push.token, v.Secret()); }},
    {"push.tenant", [](Given v, Config& c) { return Assign(c.push.tenant, v.Word()); }},
    {"push.ca_file", SetCaFile},
    {"push.queue_size", [](Given v, Config& c) { return Assign(c.push.queue_size, v.Size(64 * kKiB)); }},
});
// clang-format on

}  // namespace

std::span<const Setting> Settings() { return kSettings; }

}  // namespace profd::config
