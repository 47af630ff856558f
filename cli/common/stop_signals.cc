#include "cli/common/stop_signals.h"

#include <sys/signalfd.h>

#include <csignal>

namespace profd::cli {

Result<StopSignals> StopSignals::Catch() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  // A blocked signal arrives even if it is ignored, which would undo nohup.
  struct sigaction hangup{};
  if (sigaction(SIGHUP, nullptr, &hangup) == 0 && hangup.sa_handler != SIG_IGN) sigaddset(&signals, SIGHUP);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  UniqueFd fd(signalfd(-1, &signals, SFD_CLOEXEC));
  if (!fd) return FailErrno("signalfd");
  return StopSignals(std::move(fd));
}

StopSignals::Received StopSignals::Take() const {
  signalfd_siginfo info{};
  if (TEMP_FAILURE_RETRY(read(fd_.get(), &info, sizeof(info))) < 0) return {.signal = SIGTERM};
  return {.signal = static_cast<int>(info.ssi_signo), .from_terminal = info.ssi_code == SI_KERNEL};
}

}  // namespace profd::cli
