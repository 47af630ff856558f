#include "tests/support/daemon.h"

#include <gtest/gtest.h>
#include <sys/stat.h>

#include <cstdio>
#include <exception>
#include <stdexcept>

#include "tests/support/check.h"
#include "tests/support/guest.h"
#include "tests/support/net.h"

namespace profd::test {

Daemon::Daemon(DaemonOptions options) : options_(std::move(options)), port_(FreePort()) {
  if (!options_.token.empty()) CheckCall(chmod(dir_.Write("token", options_.token).c_str(), 0600), "chmod");
  Configure(options_.yaml);
  if (options_.start) Start();
}

Daemon::~Daemon() {
  if (testing::Test::HasFailure() || std::uncaught_exceptions() > 0) printf("profd's log:\n%s", Log().c_str());
}

void Daemon::Configure(const std::string& yaml) const {
  std::string text = yaml + "\n";
  const auto set_default = [&](const std::string& key, const std::string& value) {
    if (("\n" + yaml).find("\n" + key + ":") == std::string::npos) text += key + ": " + value + "\n";
  };
  std::string http = options_.http || !options_.token.empty() ? "127.0.0.1:" + std::to_string(port_) : "off";
  if (!options_.token.empty()) http += "\n  token_file: " + dir_.Path("token");
  set_default("socket", SocketPath());
  set_default("state_dir", StateDir());
  set_default("http", "\n  listen: " + http);
  if (!options_.whole_machine) set_default("scope", "\n  cgroups: [" + cgroup_.path() + "]");
  // Emulation is so slow that the default limit would lower the rate to 1 Hz.
  if (!GuestKernel().empty()) set_default("limits", "\n  cpu: off");
  WriteText(ConfigPath(), text);
}

void Daemon::Start() {
  const Child& daemon = process_.emplace(Concat(options_.wrapper, {ProfdPath(), "--config", ConfigPath()}));
  // The socket may listen before sampling has begun, so wait for an answer too.
  const auto settled = [&] { return !daemon.Running() || (SocketAnswers(SocketPath()) && Profctl({"status"}).ok()); };
  if (!WaitUntil(settled) || !daemon.Running()) throw std::runtime_error("profd did not start:\n" + Log());
}

Child& Daemon::process() {
  if (!process_) throw std::logic_error("profd was never started");
  return *process_;
}

Command Daemon::ProfctlCommand(const Command& arguments) const {
  return Concat({ProfctlPath(), "--socket", SocketPath()}, arguments);
}

Folded Daemon::Dump(const Command& arguments) const {
  return ParseFolded(OutputOf(ProfctlCommand(Concat({"dump", "--format", "folded"}, arguments))));
}

}  // namespace profd::test
