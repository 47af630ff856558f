#include <systemd/sd-daemon.h>
#include <unistd.h>

#include <filesystem>

#include "daemon/func/probe_role.h"
#include "daemon/main/arguments.h"
#include "daemon/main/daemon.h"
#include "daemon/main/effective_config.h"
#include "daemon/main/lifetime.h"
#include "daemon/reader/reader.h"
#include "profd/base/cgroup_mount.h"
#include "profd/base/log.h"

namespace profd::daemon {
namespace {

constexpr int kUsageStatus = 2;

// Often enough that one late or missed beat does no harm.
std::optional<Duration> WatchdogPeriod() {
  uint64_t microseconds = 0;
  if (sd_watchdog_enabled(0, &microseconds) <= 0) return std::nullopt;
  return std::chrono::microseconds(microseconds / 3);
}

// No error, as a service's cgroup exists only while it runs.
void WarnOfAbsentCgroups(const config::Config& config) {
  for (const std::string& cgroup : config.collector.sampler.scope.cgroups) {
    if (const Result<uint64_t> id = CgroupId(cgroup); !id) {
      Log(LogLevel::kWarning, "scope.cgroups: {}; it will be profiled if it appears", id.error().message);
    }
  }
}

void Reload(Daemon& daemon, const Arguments& arguments) {
  sd_notify(0,
            fmt::format("RELOADING=1\nMONOTONIC_USEC={}", MonoNow().time_since_epoch() / std::chrono::microseconds(1))
                .c_str());
  const Result<config::Config> config = ConfigFor(arguments);
  const Result<> reloaded = config ? daemon.Reload(*config) : Failure(config.error());
  if (reloaded) {
    WarnOfAbsentCgroups(*config);
    WriteLog(LogLevel::kInfo, "reloaded the configuration");
  } else {
    Log(LogLevel::kError, "reload failed, keeping the running configuration: {}", reloaded.error().message);
  }
  sd_notify(0, reloaded ? "READY=1\nSTATUS=" : "READY=1\nSTATUS=The last reload failed: see the log");
}

Result<> RunService(const config::Config& config, const Arguments& arguments, const Lifetime& lifetime) {
  const Result<std::unique_ptr<Daemon>> daemon = Daemon::Start(config, arguments);
  PROFD_TRY(daemon);
  WarnOfAbsentCgroups(config);
  Log(LogLevel::kInfo, "version {} is ready: sampling at {} Hz, listening on {}{}", PROFD_VERSION,
      config.collector.sampler.frequency, config.socket,
      config.listen ? " and " + FormatTcpAddress(*config.listen) : "");
  sd_notify(0, "READY=1");
  const std::optional<Duration> watchdog = WatchdogPeriod();
  for (Lifetime::Event event{}; (event = lifetime.Wait(watchdog)) != Lifetime::Event::kStop;) {
    if (event == Lifetime::Event::kReload) Reload(**daemon, arguments);
    if (watchdog && (*daemon)->Alive()) sd_notify(0, "WATCHDOG=1");
  }
  sd_notify(0, "STOPPING=1");
  WriteLog(LogLevel::kInfo, "stopping");
  return {};
}

Result<> RunPrivate(const config::Config& config, const Arguments& arguments, const Lifetime& lifetime) {
  SetLogLevel(LogLevel::kError);
  const Result<std::unique_ptr<Daemon>> daemon = Daemon::Start(config, arguments);
  PROFD_TRY(daemon);
  PROFD_TRY(WriteAll(STDOUT_FILENO, "standard output", "ready\n"));  // fails if the parent is gone already
  while (lifetime.Wait(std::nullopt) != Lifetime::Event::kStop) {
  }
  return {};
}

Result<> Run(const Arguments& arguments) {
  if (arguments.action == Arguments::Action::kHelp) return WriteAll(STDOUT_FILENO, "standard output", Usage());
  if (arguments.action == Arguments::Action::kVersion) {
    return WriteAll(STDOUT_FILENO, "standard output", "profd " PROFD_VERSION "\n");
  }
  const Result<config::Config> config = ConfigFor(arguments);
  PROFD_TRY(config);
  if (arguments.action == Arguments::Action::kCheckConfig) {
    const std::string file = ConfigFileOf(arguments);
    fmt::print("{}\n", file.empty() ? "there is no configuration file, so the defaults apply" : file + " is valid");
    return {};
  }
  PrepareProcess();
  const Lifetime lifetime(arguments.is_private());
  return arguments.is_private() ? RunPrivate(*config, arguments, lifetime) : RunService(*config, arguments, lifetime);
}

void RemovePrivateFolder(const Arguments& arguments) {
  std::error_code ignored;
  std::filesystem::remove_all(PrivateCache(arguments), ignored);
  rmdir(arguments.private_directory.c_str());
}

// `words` are those after the flag.
int RunProber(std::span<char* const> words) {
  const auto request = words.first<kProbeArguments>();
  if (words.size() == kProbeArguments) return func::RunProbe(request, {});
  const Result<Arguments> arguments = ParseArguments(words.subspan(kProbeArguments - 1));  // which skips the first
  if (!arguments || !arguments->is_private()) return kUsageStatus;
  SetLogLevel(LogLevel::kWarning);
  PrepareProcess();
  const Result<config::Config> config = ConfigFor(*arguments);
  const int status =
      config ? func::RunProbe(request, config->collector) : func::RunProbe(request, Failure(config.error()));
  RemovePrivateFolder(*arguments);
  return status;
}

int Main(std::span<char* const> words) {
  if (words.size() > 1 && words[1] == reader::kReaderFlag) return reader::RunReader(words);
  if (words.size() >= 2 + kProbeArguments && words[1] == kProbeFlag) return RunProber(words.subspan(2));

  const Result<Arguments> arguments = ParseArguments(words);
  if (!arguments) {
    Log(LogLevel::kError, "{}; see profd --help", arguments.error().message);
    return kUsageStatus;
  }
  const Result<> outcome = Run(*arguments);
  if (arguments->is_private()) RemovePrivateFolder(*arguments);
  if (!outcome) WriteLog(LogLevel::kError, outcome.error().message);
  return outcome ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace
}  // namespace profd::daemon

int main(int argc, char** argv) { return profd::daemon::Main({argv, static_cast<size_t>(argc)}); }
