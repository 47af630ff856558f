#include "cli/commands/prober.h"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "cli/commands/record_settings.h"
#include "cli/common/private_daemon.h"
#include "cli/common/wait.h"
#include "profd/base/log.h"
#include "profd/base/units.h"
#include "profd/format/input.h"

namespace profd::cli::commands {

std::string ProbePlan::Length() const {
  return duration > Duration() ? "for " + FormatDuration(duration) : "until Ctrl-C";
}

Result<Prober> Prober::Start(const ProbePlan& plan) {
  if (plan.pid != 0) PROFD_TRY(WatchProcess(plan.pid));
  auto signals = StopSignals::Catch();
  PROFD_TRY(signals);
  Prober prober(std::move(*signals));
  if (!plan.command_line.empty()) {
    PROFD_TRY(Child::Hold(plan.command_line).map([&](Child&& held) { prober.command_.emplace(std::move(held)); }));
  }
  PROFD_TRY(prober.RunDaemon(plan));
  PROFD_TRY(prober.Expect(ProbeMessage::kProbing));
  return prober;
}

Result<> Prober::RunDaemon(const ProbePlan& plan) {
  const char* where = plan.pid == 0 ? "kernel" : "running";
  const std::string pid = std::to_string(command_ ? command_->pid() : plan.pid);
  std::vector<std::string> arguments = {std::string(kProbeFlag),
                                        plan.name,
                                        command_ ? "held" : where,
                                        pid,
                                        std::to_string(plan.duration.count()),
                                        std::to_string(plan.max_overhead),
                                        std::to_string(plan.slower_than.count()),
                                        plan.report};
  if (plan.recording) {
    const auto folder = MakePrivateFolder();
    PROFD_TRY(folder);
    arguments.insert(arguments.end(), {"--private", *folder, "--record", "--pid", pid});
    if (command_) arguments.emplace_back("--from-exec");
    arguments.insert(arguments.end(), plan.recording->begin(), plan.recording->end());
  }
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return FailErrno("socketpair");
  socket_.Reset(ends[0]);
  const UniqueFd theirs(ends[1]);
  const auto prepare = [&] {
    dup2(theirs.get(), STDIN_FILENO);
    dup2(theirs.get(), STDOUT_FILENO);
  };
  auto daemon = RunDaemonProgram(std::move(arguments), prepare);
  PROFD_TRY(daemon);
  daemon_.emplace(std::move(*daemon));
  return {};
}

Result<> Prober::Expect(ProbeMessage expected) const {
  ProbeMessage message{};
  if (TEMP_FAILURE_RETRY(read(socket_.get(), &message, 1)) != 1) return Fail("profd ended early; its probes are off");
  return message == expected ? Result<>() : Fail("{}", InRecordsTerms(Text().value_or("")));
}

Result<std::string> Prober::Text() const { return ReadAll(socket_.get(), "profd's answer", kMaxInputBytes); }

Result<> Prober::Launch() {
  Result<> launched = command_ ? command_->Release() : Result<>();
  if (launched) return {};
  // Lets the daemon clean up.
  shutdown(socket_.get(), SHUT_WR);
  std::ignore = Text();
  return launched;
}

Result<std::string> Prober::Collect() {
  signalled_ = WaitForReadable({socket_.get(), signals_.fd()}) == signals_.fd();
  if (signalled_) {
    const StopSignals::Received received = signals_.Take();
    shutdown(socket_.get(), SHUT_WR);
    if (command_) command_->PassOn(received);
  }
  PROFD_TRY(Expect(ProbeMessage::kReport));
  return Text();
}

int Prober::Finish(bool end_it) {
  if (!command_) return EXIT_SUCCESS;
  const bool cut_short = end_it && !signalled_ && !command_->ExitsWithin({});
  if (cut_short) {
    Log(LogLevel::kInfo, "The time is up, so the command gets SIGTERM.");
    command_->Signal(SIGTERM);
  }
  const int status = command_->WaitPassingOn(signals_);
  return cut_short && status == 128 + SIGTERM ? EXIT_SUCCESS : status;
}

}  // namespace profd::cli::commands
