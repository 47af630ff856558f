#pragma once

#include <optional>
#include <string>

#include "tests/support/cgroup.h"
#include "tests/support/files.h"
#include "tests/support/folded.h"
#include "tests/support/process.h"

namespace profd::test {

struct DaemonOptions {
  std::string yaml;            // further top-level keys; a socket, state_dir, scope or http here replaces the fixture's
  bool http = false;           // listen on 127.0.0.1:port()
  std::string token;           // implies http
  bool whole_machine = false;  // only for a guest
  bool start = true;           // false: put processes in cgroup() first, then call Start()
  Command wrapper;             // such as {"unshare", "--pid", "--fork"}
};

// A profd with its own socket and store, which sees only cgroup() and kernel threads.
// Its log is printed if the test has failed.
class Daemon {
 public:
  explicit Daemon(DaemonOptions options = {});
  Daemon(const Daemon&) = delete;
  Daemon& operator=(const Daemon&) = delete;
  ~Daemon();

  // Returns once the daemon answers, and throws its log if it ends first. May be called again after it has ended.
  void Start();
  Outcome Stop() { return process().Stop(); }
  // Writes the configuration again with other further keys. Tell the daemon with SIGHUP.
  void Configure(const std::string& yaml) const;

  Child& process();
  std::string Log() const { return process_ ? process_->Err() : ""; }
  const Cgroup& cgroup() const { return cgroup_; }
  const TempDir& dir() const { return dir_; }
  std::string SocketPath() const { return dir_.Path("profd.sock"); }
  std::string StateDir() const { return dir_.Path("state"); }
  std::string ConfigPath() const { return dir_.Path("profd.yaml"); }
  int port() const { return port_; }
  std::string Url(const std::string& path) const { return "http://127.0.0.1:" + std::to_string(port_) + path; }

  // profctl --socket SOCKET ARGUMENTS...
  Command ProfctlCommand(const Command& arguments) const;
  Outcome Profctl(const Command& arguments) const { return RunCommand(ProfctlCommand(arguments)); }
  // profctl dump --format folded ARGUMENTS..., which must succeed.
  Folded Dump(const Command& arguments = {}) const;

 private:
  DaemonOptions options_;
  TempDir dir_;
  Cgroup cgroup_;
  int port_;
  std::optional<Child> process_;
};

}  // namespace profd::test
