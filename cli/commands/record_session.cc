#include "cli/commands/record_session.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "cli/commands/health_words.h"
#include "cli/commands/record_settings.h"
#include "cli/common/wait.h"
#include "profd/base/cgroup_mount.h"
#include "profd/base/file.h"
#include "profd/base/log.h"
#include "profd/base/units.h"

namespace profd::cli::commands {
namespace {

// How long a command that was told to stop is still recorded.
constexpr Duration kShutdownGrace = std::chrono::seconds(1);
constexpr Duration kProgressInterval = std::chrono::seconds(1);

std::vector<std::string> DaemonArguments(const RecordPlan& plan, const std::optional<Child>& command) {
  std::vector<std::string> arguments = {"--record", "--frequency", std::to_string(plan.frequency)};
  if (!plan.event.empty()) arguments.insert(arguments.end(), {"--event", plan.event});
  if (command) arguments.insert(arguments.end(), {"--pid", std::to_string(command->pid()), "--from-exec"});
  if (plan.pid != 0) arguments.insert(arguments.end(), {"--pid", std::to_string(plan.pid)});
  if (!plan.cgroup.empty()) arguments.insert(arguments.end(), {"--cgroup", CgroupPath(plan.cgroup)});
  arguments.insert(arguments.end(), plan.settings.begin(), plan.settings.end());
  return arguments;
}

std::string DescribePlan(const RecordPlan& plan) {
  std::string target = "the whole machine";
  if (plan.pid != 0) target = fmt::format("process {}", plan.pid);
  if (!plan.cgroup.empty()) target = "cgroup " + CgroupPath(plan.cgroup);
  if (!plan.command_line.empty()) target = plan.command_line.front();
  return fmt::format("Recording {} {}{}. Ctrl-C stops.", target,
                     plan.event.empty() ? fmt::format("at {} Hz", plan.frequency) : "by " + plan.event,
                     plan.duration == Duration{} ? "" : " for " + FormatDuration(plan.duration));
}

// One line of the terminal that is written over, and cleared at the end.
class ProgressLine {
 public:
  explicit ProgressLine(bool shown) : shown_(shown) {}
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { Show(""); }

  bool shown() const { return shown_; }
  void Show(const std::string& text) const {
    if (shown_) std::ignore = WriteAll(STDERR_FILENO, "standard error", "\r\033[K" + text);
  }

 private:
  bool shown_;
};

}  // namespace

Result<RecordSession> RecordSession::Start(const RecordPlan& plan) {
  // The service waits for a cgroup to appear, but here a missing one is a slip that would record nothing.
  if (!plan.cgroup.empty()) PROFD_TRY(CgroupId(CgroupPath(plan.cgroup)));
  auto signals = StopSignals::Catch();
  PROFD_TRY(signals);
  RecordSession session(plan, std::move(*signals));
  if (plan.pid != 0) PROFD_TRY(Assign(session.watched_, WatchProcess(plan.pid)));
  if (!plan.command_line.empty()) {
    PROFD_TRY(Child::Hold(plan.command_line).map([&](Child&& held) { session.command_.emplace(std::move(held)); }));
  }
  auto daemon = PrivateDaemon::Start(DaemonArguments(plan, session.command_));
  if (!daemon) return Fail("{}", InRecordsTerms(daemon.error().message));
  session.daemon_ = std::move(*daemon);
  if (session.command_) PROFD_TRY(Assign(session.descendants_, Descendants::Adopt()));
  return session;
}

Result<> RecordSession::Launch() {
  if (!command_ || isatty(STDERR_FILENO) != 0) Log(LogLevel::kInfo, "{}", DescribePlan(plan_));
  return command_ ? command_->Release() : Result<>();
}

Result<Profile> RecordSession::Collect() {
  PROFD_TRY(WaitForEnd());
  auto profile = daemon_->client().GetProfile({.selection = Everything(), .final = true});
  if (profile) profile->info.resolution = profile->info.observed;  // a file is one window
  for (const std::string& message : daemon_->Messages()) Log(LogLevel::kInfo, "{}", InRecordsTerms(message));
  if (const auto status = daemon_->client().GetStatus()) {
    for (const std::string& note : Shortcomings(status->health)) Log(LogLevel::kWarning, "{}", InRecordsTerms(note));
  }
  daemon_.reset();
  return profile;
}

Result<> RecordSession::WaitForEnd() {
  const MonoTime start = MonoNow();
  const MonoTime deadline = plan_.duration == Duration{} ? MonoTime::max() : start + plan_.duration;
  // A command's own output would be garbled by it.
  const ProgressLine progress(!command_ && isatty(STDERR_FILENO) != 0);
  int end_fd = command_ ? command_->exit_fd() : watched_.get();  // none while only descendants run
  const int orphans_fd = descendants_ ? descendants_->fd() : -1;
  while (MonoNow() < deadline) {
    progress.Show(fmt::format("  {:.0f} s{}", Seconds(MonoNow() - start),
                              plan_.duration == Duration{} ? "" : fmt::format(" of {:g}", Seconds(plan_.duration))));
    const auto ready = WaitForReadable({signals_.fd(), end_fd, daemon_->exit_fd(), orphans_fd},
                                       progress.shown() ? std::min(deadline, MonoNow() + kProgressInterval) : deadline);
    if (!ready) continue;
    if (*ready == daemon_->exit_fd()) return daemon_->ExitError();
    if (!command_) return {};
    if (*ready == signals_.fd()) {
      command_->PassOn(signals_.Take());
      command_->ExitsWithin(kShutdownGrace);
      return {};
    }
    const bool command_ended = command_->ExitsWithin({});
    const std::string running = descendants_->Reap();
    if (command_ended && running.empty()) return {};
    if (command_ended && std::exchange(end_fd, -1) != -1) {
      Log(LogLevel::kInfo,
          "{} has exited, but left {} running. The recording goes on until all have ended; Ctrl-C stops it.",
          plan_.command_line.front(), running);
    }
  }
  timed_out_ = true;
  return {};
}

int RecordSession::Finish() {
  if (!command_) return 0;
  const bool cut_short = timed_out_ && !command_->ExitsWithin({});
  if (cut_short) {
    Log(LogLevel::kInfo, "The time is up, so {} gets SIGTERM.", plan_.command_line.front());
    command_->Signal(SIGTERM);
  }
  // It may be waiting for an orphan to be gone.
  while (!command_->ExitsWithin({})) {
    if (WaitForReadable({signals_.fd(), descendants_->fd()}) == signals_.fd()) command_->PassOn(signals_.Take());
    descendants_->Reap();
  }
  if (const std::string running = descendants_->Reap(); !running.empty()) {
    Log(LogLevel::kInfo, "Left running, and no longer recorded: {}.", running);
  }
  const int status = command_->Wait();
  return cut_short && status == 128 + SIGTERM ? 0 : status;
}

}  // namespace profd::cli::commands
