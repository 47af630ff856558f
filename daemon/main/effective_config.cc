#include "daemon/main/effective_config.h"

#include <unistd.h>

#include "daemon/config/settings.h"
#include "daemon/export/push/push_client.h"

namespace profd::daemon {
namespace {

// A recording is short and was asked for, so detail comes before cost.
void TuneForRecording(collect::CollectorOptions& options) {
  options.binaries.lines = true;
  options.binaries.standing_reader = true;
  options.sampler.certain_wait = std::chrono::milliseconds(1);
  options.sampler.off_cpu_stacks_per_second = 2000;
  options.memory_limit = std::max(options.memory_limit, 1024 * kMiB);
  options.cpu_limit = 0;
  options.all_events = true;
  options.naming_patience = std::chrono::seconds(20);
}

// Values add to a list, and replace anything else.
Result<> ApplySettings(const std::vector<std::string>& settings, config::Config& config) {
  symbols::BinaryOptions& binaries = config.collector.binaries;
  for (const std::string& text : settings) {
    const std::string key = text.substr(0, text.find('='));
    const auto setting = std::ranges::find(config::Settings(), key, &config::Setting::key);
    if (setting == config::Settings().end() || key == text) return Fail("'{}' is not KEY=VALUE", text);
    const auto directories = std::exchange(binaries.debug_directories, {});
    const auto urls = std::exchange(binaries.debuginfod_urls, {});
    std::error_code ignored;
    Result<> applied = setting->apply(
        {.items = {text.substr(key.size() + 1)}, .directory = std::filesystem::current_path(ignored)}, config);
    if (!applied) return Fail("{}: {}", key, applied.error().message);
    binaries.debug_directories.insert(binaries.debug_directories.begin(), directories.begin(), directories.end());
    binaries.debuginfod_urls.insert(binaries.debuginfod_urls.begin(), urls.begin(), urls.end());
  }
  return {};
}

Result<config::Config> PrivateConfig(const Arguments& arguments) {
  config::Config config = config::DefaultConfig();
  config.socket = arguments.private_directory + "/profd.sock";
  config.state_dir.clear();
  config.listen.reset();
  config.collector.binaries.cache_directory = PrivateCache(arguments);
  config.collector.sampler = arguments.sampler;
  config.collector.sampler.scope.kernel_threads = false;
  if (arguments.record) TuneForRecording(config.collector);
  PROFD_TRY(ApplySettings(arguments.settings, config));
  // Or a recording's first script would lose its start.
  config.collector.sampler.runtimes_at_start = arguments.record && config.collector.runtimes.enabled;
  return config;
}

}  // namespace

std::string PrivateCache(const Arguments& arguments) { return arguments.private_directory + "/debuginfod"; }

std::string ConfigFileOf(const Arguments& arguments) {
  if (arguments.is_private() || !arguments.config_path.empty()) return arguments.config_path;
  const std::string path(config::kDefaultConfigPath);
  // One that cannot be read must not pass for one that is absent: it may narrow the scope.
  return access(path.c_str(), F_OK) != 0 && errno == ENOENT ? "" : path;
}

Result<config::Config> ConfigFor(const Arguments& arguments) {
  const std::string path = ConfigFileOf(arguments);
  Result<config::Config> config = arguments.is_private() ? PrivateConfig(arguments) : config::DefaultConfig();
  if (!path.empty()) config = config::LoadConfig(path, sampler::CheckSamplerOptions);
  if (config) PROFD_TRY(sampler::CheckSamplerOptions(config->collector.sampler));
  if (config && !config->push.url.empty()) PROFD_TRY(push::LoadCurl());
  return config;
}

}  // namespace profd::daemon
