#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/commands/descendants.h"
#include "cli/common/child.h"
#include "cli/common/private_daemon.h"
#include "cli/common/stop_signals.h"
#include "profd/profile/profile.h"

namespace profd::cli::commands {

// What to record: one of the last three, or with none the whole machine.
struct RecordPlan {
  int32_t frequency = 997;
  std::string event;
  Duration duration{};                // 0 has no end
  std::vector<std::string> settings;  // arguments for the daemon
  int32_t pid = 0;
  std::string cgroup;
  std::vector<std::string> command_line;
};

// The processes of one recording: a private daemon, and the command if there is one.
class RecordSession {
 public:
  // The command is held until Launch.
  static Result<RecordSession> Start(const RecordPlan& plan);

  // The error has exec's errno.
  Result<> Launch();
  // Waits for the duration, a signal, or the end of the process or of the command and all its descendants, and gives
  // all that was collected.
  Result<Profile> Collect();
  // Ends a command that has outlasted the duration, waits for it, and gives the status to exit with.
  int Finish();

 private:
  RecordSession(RecordPlan plan, StopSignals signals) : plan_(std::move(plan)), signals_(std::move(signals)) {}
  Result<> WaitForEnd();

  RecordPlan plan_;
  StopSignals signals_;
  UniqueFd watched_;
  std::optional<Child> command_;
  std::unique_ptr<PrivateDaemon> daemon_;
  std::optional<Descendants> descendants_;  // with a command
  bool timed_out_ = false;
};

}  // namespace profd::cli::commands
