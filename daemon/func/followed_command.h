#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>

#include "profd/base/result.h"
#include "profd/base/unique_fd.h"

namespace profd::func {

// Follows a command and its descendants with ptrace, and holds each new process and program until it has its probes, so
// that no call is missed. The kernel lets them all go when this process ends.
class FollowedCommand {
 public:
  // Called for a process that has just been forked, or whose program has its libraries mapped and has run none of their
  // code. Returns whether to go on following it.
  using OnHeld = std::function<bool(int32_t pid)>;

  // Before its exec. Blocks SIGCHLD, so it comes before any other thread is started.
  static Result<FollowedCommand> Seize(int32_t pid);

  // Readable when Poll has work.
  int fd() const { return stops_.get(); }
  void Poll(const OnHeld& on_held);
  size_t threads() const { return threads_.size(); }

 private:
  enum class Stage : uint8_t { kRunning, kForked, kLoading };

  // Returns false if it lets the thread go.
  bool OnStop(int32_t tid, Stage& stage, int status, const OnHeld& on_held);

  UniqueFd stops_;
  std::map<int32_t, Stage> threads_;
};

// Checks that a process can have uprobes. If it is a command that is `held` before its exec, seizes it.
Result<std::optional<FollowedCommand>> TakeProcess(int32_t pid, bool held);

}  // namespace profd::func
