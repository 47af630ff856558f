#include "cli/common/private_daemon.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "cli/common/wait.h"
#include "profd/base/file.h"
#include "profd/base/log.h"
#include "profd/base/text.h"
#include "profd/base/units.h"

namespace profd::cli {
namespace {

constexpr Duration kStartPatience = std::chrono::minutes(2);
constexpr Duration kStopPatience = std::chrono::seconds(10);

std::string DaemonProgram() {
  std::error_code ignored;
  const auto beside = std::filesystem::read_symlink("/proc/self/exe", ignored).replace_filename("profd");
  return access(beside.c_str(), X_OK) == 0 ? beside.string() : "profd";
}

}  // namespace

// Not $TMPDIR, which may be too long for the path of a socket.
Result<std::string> MakePrivateFolder() {
  std::string folder = "/tmp/profctl-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return FailErrno("cannot make a folder in /tmp for a private daemon");
  return folder;
}

Result<Child> RunDaemonProgram(std::vector<std::string> arguments, const std::function<void()>& prepare) {
  arguments.insert(arguments.begin(), DaemonProgram());
  auto child = Child::Hold(arguments, [&] {
    setsid();
    prepare();
  });
  PROFD_TRY(child);
  if (const auto started = child->Release(); !started) {
    return Fail("{}: install profd beside profctl", started.error().message);
  }
  return child;
}

PrivateDaemon::PrivateDaemon(std::string folder) : folder_(std::move(folder)), client_(folder_ + "/profd.sock") {}

PrivateDaemon::~PrivateDaemon() {
  if (process_) {
    process_->Signal(SIGTERM);
    if (!process_->ExitsWithin(kStopPatience)) process_->Signal(SIGKILL);
    process_.reset();
  }
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

Result<std::unique_ptr<PrivateDaemon>> PrivateDaemon::Start(const std::vector<std::string>& arguments) {
  auto folder = MakePrivateFolder();
  PROFD_TRY(folder);
  std::unique_ptr<PrivateDaemon> daemon(new PrivateDaemon(std::move(*folder)));
  PROFD_TRY(daemon->Launch(arguments));
  return daemon;
}

Result<> PrivateDaemon::Launch(const std::vector<std::string>& arguments) {
  std::vector<std::string> command_line = {"--private", folder_};
  command_line.insert(command_line.end(), arguments.begin(), arguments.end());

  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return FailErrno("pipe");
  ready_.Reset(ends[0]);
  UniqueFd output(ends[1]);
  messages_.Reset(memfd_create("profd-messages", MFD_CLOEXEC));
  if (!messages_) return FailErrno("memfd_create");

  auto child = RunDaemonProgram(std::move(command_line), [&] {
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(output.get(), STDOUT_FILENO);
    dup2(messages_.get(), STDERR_FILENO);
  });
  PROFD_TRY(child);
  output.Reset();
  process_ = std::make_unique<Child>(std::move(*child));

  if (!WaitForReadable({ready_.get()}, MonoNow() + kStartPatience)) {
    return Fail("profd has not started in {}: `profctl doctor` checks this machine", FormatDuration(kStartPatience));
  }
  char first = 0;
  if (TEMP_FAILURE_RETRY(read(ready_.get(), &first, 1)) != 1) return ExitError();
  return {};
}

std::vector<std::string> PrivateDaemon::Messages() const {
  constexpr std::string_view kPrefix = "profd: ";
  // Opened anew, as the daemon shares our descriptor's offset.
  const std::string text = ReadFile(fmt::format("/proc/self/fd/{}", messages_.get())).value_or("");
  std::vector<std::string> messages;
  for (const std::string_view line : Split(text, '\n')) {
    messages.emplace_back(line.substr(line.starts_with(kPrefix) ? kPrefix.size() : 0));
  }
  return messages;
}

Failure PrivateDaemon::ExitError() {
  const int status = process_->Wait();
  const std::vector<std::string> messages = Messages();
  if (status > 128) return Fail("the private profd was ended by signal {}", status - 128);
  if (status == 0 || messages.empty()) return Fail("the private profd stopped early, with status {}", status);
  if (std::getenv("PROFD_BPF_LOG") != nullptr) {
    for (size_t i = 0; i + 1 < messages.size(); ++i) Log(LogLevel::kInfo, "{}", messages[i]);
  }
  return Fail("{}", messages.back());
}

}  // namespace profd::cli
