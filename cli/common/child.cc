#include "cli/common/child.h"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "cli/common/wait.h"
#include "profd/base/pidfd.h"

namespace profd::cli {
namespace {

// The gate carries a byte that releases the child, and back the errno of an exec that failed.
[[noreturn]] void ExecWhenReleased(int gate, char* const* arguments) {
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  char go = 0;
  if (TEMP_FAILURE_RETRY(read(gate, &go, 1)) == 1) {
    execvp(arguments[0], arguments);
    const int error = errno;
    send(gate, &error, sizeof(error), MSG_NOSIGNAL);
  }
  _exit(EXIT_FAILURE);
}

}  // namespace

Result<UniqueFd> WatchProcess(pid_t pid) {
  UniqueFd watch = OpenPidfd(pid);
  if (watch) return watch;
  if (errno == ESRCH) return Fail("there is no process {}", pid);
  if (errno == EINVAL || errno == ENOENT) return Fail("{} is a thread: give the id of its process", pid);
  return FailErrno("pidfd_open");
}

Result<Child> Child::Hold(const std::vector<std::string>& command_line, const std::function<void()>& prepare) {
  std::vector<char*> arguments;
  arguments.reserve(command_line.size() + 1);
  for (const std::string& argument : command_line) arguments.push_back(const_cast<char*>(argument.c_str()));
  arguments.push_back(nullptr);

  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return FailErrno("socketpair");
  Child child;
  child.program_ = command_line.front();
  child.gate_.Reset(ends[0]);
  const UniqueFd childs_end(ends[1]);

  // If our own parent ignores it, the kernel would throw the exit status away.
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  const pid_t pid = fork();
  if (pid < 0) return FailErrno("fork");
  if (pid == 0) {
    child.gate_.Reset();
    if (prepare) prepare();
    ExecWhenReleased(childs_end.get(), arguments.data());
  }
  child.pid_ = pid;
  PROFD_TRY(Assign(child.exit_fd_, WatchProcess(pid)));
  return child;
}

Child::Child(Child&& other) noexcept
    : program_(std::move(other.program_)),
      pid_(std::exchange(other.pid_, 0)),
      gate_(std::move(other.gate_)),
      exit_fd_(std::move(other.exit_fd_)),
      status_(other.status_) {}

Child::~Child() {
  if (pid_ == 0) return;
  Signal(gate_ ? SIGKILL : SIGTERM);
  Wait();
}

Result<> Child::Release() {
  const UniqueFd gate = std::move(gate_);
  if (send(gate.get(), "", 1, MSG_NOSIGNAL) != 1) return Fail("interrupted before {} had started", program_);
  int error = 0;
  if (TEMP_FAILURE_RETRY(read(gate.get(), &error, sizeof(error))) <= 0) return {};
  return FailErrno("cannot run " + program_, error);
}

bool Child::ExitsWithin(Duration patience) const {
  return WaitForReadable({exit_fd()}, MonoNow() + patience).has_value();
}

void Child::Signal(int signal) const {
  if (!status_) kill(pid_, signal);
}

void Child::PassOn(const StopSignals::Received& received) const {
  if (!received.from_terminal) Signal(received.signal);
}

int Child::WaitPassingOn(const StopSignals& signals) {
  while (WaitForReadable({exit_fd(), signals.fd()}) == signals.fd()) PassOn(signals.Take());
  return Wait();
}

int Child::Wait() {
  if (!status_) {
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(pid_, &status, 0));
    status_ = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  }
  return *status_;
}

}  // namespace profd::cli
