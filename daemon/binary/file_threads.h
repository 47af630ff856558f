#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "daemon/binary/wakeups.h"

namespace profd {

// Runs what touches a file system, which may never answer. Each device has threads of its own, so one that hangs
// holds up no other. Threads come and go with the work.
class FileThreads {
 public:
  using Completion = std::function<void()>;
  // Owns all that it uses, as a hung job outlives this object.
  using Job = std::function<Completion()>;

  explicit FileThreads(Wakeups& wakeups);
  FileThreads(const FileThreads&) = delete;
  FileThreads& operator=(const FileThreads&) = delete;
  ~FileThreads();

  // False if too many wait already.
  bool Submit(uint64_t device, Job job);
  // Runs the completions.
  void Poll();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace profd
