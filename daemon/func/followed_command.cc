#include "daemon/func/followed_command.h"

#include <elf.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "daemon/func/probed_process.h"
#include "profd/base/file.h"

namespace profd::func {
namespace {

constexpr int kSystemCallStop = SIGTRAP | 0x80;

bool HasLoader(int32_t pid) {
  const std::string vector = ReadFile(fmt::format("/proc/{}/auxv", pid)).value_or("");
  Elf64_auxv_t entry{};
  for (size_t at = 0; at + sizeof entry <= vector.size(); at += sizeof entry) {
    std::memcpy(&entry, vector.data() + at, sizeof entry);
    if (entry.a_type == AT_BASE) return entry.a_un.a_val != 0;
  }
  return false;
}

// A loader maps every library, then relocates each and makes its tables read-only, and only then runs constructors.
bool HasMappedLibraries(int32_t pid) {
  __ptrace_syscall_info call{};
  ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof call, &call);
  return call.op == PTRACE_SYSCALL_INFO_ENTRY && call.entry.nr == SYS_mprotect && call.entry.args[2] == PROT_READ;
}

}  // namespace

Result<FollowedCommand> FollowedCommand::Seize(int32_t pid) {
  constexpr int kOptions =
      PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_TRACESYSGOOD;
  sigset_t stops;
  sigemptyset(&stops);
  sigaddset(&stops, SIGCHLD);
  sigprocmask(SIG_BLOCK, &stops, nullptr);
  FollowedCommand command;
  command.stops_.Reset(signalfd(-1, &stops, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!command.stops_) return FailErrno("signalfd");
  if (ptrace(PTRACE_SEIZE, pid, nullptr, kOptions) != 0) {
    return FailErrno("holding the command with ptrace (start it yourself and use -p instead)");
  }
  command.threads_[pid] = Stage::kRunning;
  return command;
}

void FollowedCommand::Poll(const OnHeld& on_held) {
  signalfd_siginfo signal{};
  if (read(fd(), &signal, sizeof signal) <= 0) return;
  // Each by its id: a new process then stays stopped until its parent has told how it was made.
  for (bool grew = true; std::exchange(grew, false);) {
    for (auto thread = threads_.begin(); thread != threads_.end();) {
      int status = 0;
      const size_t known = threads_.size();
      const pid_t changed = waitpid(thread->first, &status, WNOHANG | __WALL);
      const bool stays =
          changed == 0 || (changed > 0 && WIFSTOPPED(status) && OnStop(thread->first, thread->second, status, on_held));
      grew |= threads_.size() > known;
      thread = stays ? std::next(thread) : threads_.erase(thread);
    }
  }
}

bool FollowedCommand::OnStop(int32_t tid, Stage& stage, int status, const OnHeld& on_held) {
  const int event = status >> 16;
  const int signal = WSTOPSIG(status);
  bool ready = stage == Stage::kForked || (signal == kSystemCallStop && HasMappedLibraries(tid));
  if (event == PTRACE_EVENT_EXEC) {
    stage = Stage::kLoading;
    ready = !HasLoader(tid);
  } else if (event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK || event == PTRACE_EVENT_CLONE) {
    unsigned long child = 0;
    ptrace(PTRACE_GETEVENTMSG, tid, nullptr, &child);
    // The others share their parent's memory, and so its probes.
    if (child != 0)
      threads_[static_cast<int32_t>(child)] = event == PTRACE_EVENT_FORK ? Stage::kForked : Stage::kRunning;
  }
  if (ready) stage = Stage::kRunning;
  const bool follow = !ready || on_held(tid);
  auto resume = stage == Stage::kLoading ? PTRACE_SYSCALL : PTRACE_CONT;
  if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) resume = PTRACE_LISTEN;  // job control has stopped it
  ptrace(follow ? resume : PTRACE_DETACH, tid, nullptr, event == 0 && signal != kSystemCallStop ? signal : 0);
  return follow;
}

Result<std::optional<FollowedCommand>> TakeProcess(int32_t pid, bool held) {
  if (access("/sys/bus/event_source/devices/uprobe", F_OK) != 0) {
    return Fail("this kernel has no uprobes: it was built without CONFIG_UPROBE_EVENTS");
  }
  if (held) {
    auto command = FollowedCommand::Seize(pid);
    PROFD_TRY(command);
    return std::optional(std::move(*command));
  }
  const ProbedProcess process(pid);
  if (process.HasExited()) return Fail("there is no process {}", pid);
  if (process.OutlivesMainThread()) {
    return Fail("the main thread of process {} has exited, and uprobes need it; 'profctl record' samples it", pid);
  }
  if (process.Files().empty()) return Fail("process {} runs no program: for a kernel thread, use func --kernel", pid);
  return std::optional<FollowedCommand>();
}

}  // namespace profd::func
