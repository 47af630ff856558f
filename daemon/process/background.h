#pragma once

#include <functional>
#include <memory>

#include "profd/base/clock.h"

namespace profd {

// Runs what can block, such as reading /proc, away from the collector's thread. One thread does it all until a job
// hangs: then the others get a new one.
class Background {
 public:
  // Runs in Poll, and is told when its job ended.
  using Completion = std::function<void(MonoTime finished)>;
  // Must own all that it uses, as a hung job outlives this object.
  using Job = std::function<Completion()>;

  static constexpr int kMaxThreads = 16;

  Background();
  Background(const Background&) = delete;
  Background& operator=(const Background&) = delete;
  ~Background();

  void Submit(Job job);

  // Readable when Poll has work.
  int fd() const;
  // Makes fd() readable by `time`. The next Poll forgets it.
  void WakeAt(MonoTime time);
  // Completes the jobs that ended by `now`.
  void Poll(MonoTime now);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace profd
