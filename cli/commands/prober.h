#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/common/child.h"
#include "cli/common/stop_signals.h"
#include "profd/api/probe_protocol.h"

namespace profd::cli::commands {

// What to probe: see probe_protocol.h. With neither a pid nor a command, the kernel.
struct ProbePlan {
  std::string name;
  int32_t pid = 0;
  std::vector<std::string> command_line;
  Duration duration{};
  int32_t max_overhead = 0;
  bool ends_command = false;  // when the time is up
  std::string report;
  Duration slower_than{};
  std::optional<std::vector<std::string>> recording;  // further arguments for the collector, if one is to run

  // "for 10 s" or "until Ctrl-C"
  std::string Length() const;
};

// A profd in its probing role, and the command if there is one. The probes come off when our end of the socket closes,
// however we end.
class Prober {
 public:
  // Returns once the probes are on. The command is held until Launch.
  static Result<Prober> Start(const ProbePlan& plan);

  // The error has exec's errno.
  Result<> Launch();
  // Waits for the report, which a signal asks for at once.
  Result<std::string> Collect();
  // Waits for the command, after SIGTERM if `end_it`, and gives the status to exit with.
  int Finish(bool end_it);

 private:
  explicit Prober(StopSignals signals) : signals_(std::move(signals)) {}
  Result<> RunDaemon(const ProbePlan& plan);
  Result<> Expect(ProbeMessage expected) const;
  Result<std::string> Text() const;

  StopSignals signals_;
  std::optional<Child> command_;
  std::optional<Child> daemon_;
  UniqueFd socket_;
  bool signalled_ = false;
};

}  // namespace profd::cli::commands
