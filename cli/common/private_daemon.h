#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cli/common/child.h"
#include "cli/common/client.h"
#include "profd/base/result.h"
#include "profd/base/unique_fd.h"

namespace profd::cli {

// Runs the profd beside this program, or else the one in PATH, in a session of its own so that Ctrl-C does not reach
// it. `prepare` runs in the child.
Result<Child> RunDaemonProgram(std::vector<std::string> arguments, const std::function<void()>& prepare);

// For `profd --private`, which removes it.
Result<std::string> MakePrivateFolder();

// A profd of our own. It ends with this object, or with the thread that started it.
class PrivateDaemon {
 public:
  // Runs `profd --private DIR ARGUMENTS...` and waits until it is ready. The error is the daemon's own message.
  static Result<std::unique_ptr<PrivateDaemon>> Start(const std::vector<std::string>& arguments);
  PrivateDaemon(const PrivateDaemon&) = delete;
  PrivateDaemon& operator=(const PrivateDaemon&) = delete;
  ~PrivateDaemon();

  const DaemonClient& client() const { return client_; }
  int exit_fd() const { return process_->exit_fd(); }
  // What it has written to standard error, a line each.
  std::vector<std::string> Messages() const;
  // Why it exited, once it has.
  Failure ExitError();

 private:
  explicit PrivateDaemon(std::string folder);
  Result<> Launch(const std::vector<std::string>& arguments);

  std::string folder_;
  DaemonClient client_;
  UniqueFd messages_;
  UniqueFd ready_;
  std::unique_ptr<Child> process_;
};

}  // namespace profd::cli
