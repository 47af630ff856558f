#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "profd/base/clock.h"

namespace profd {

// Runs what may never return, such as a read of /proc or of a remote file. One thread serves a lane until a job hangs,
// and then the rest get another. Each lane has threads of its own, which come and go with the work.
class BlockingJobs {
 public:
  // Runs in Poll.
  using Completion = std::function<void()>;
  // Must own all that it uses, as a hung job outlives this object.
  using Job = std::function<Completion()>;

  struct Options {
    const char* thread_name = "";
    Duration patience{};  // a job that runs for longer is taken for hung
    int max_threads = 1;
    int max_threads_of_lane = max_threads;
    size_t max_waiting_in_lane = SIZE_MAX;
  };

  explicit BlockingJobs(const Options& options);
  BlockingJobs(const BlockingJobs&) = delete;
  BlockingJobs& operator=(const BlockingJobs&) = delete;
  ~BlockingJobs();

  // False if too many wait already.
  bool Submit(uint64_t lane, Job job);
  bool Submit(Job job) { return Submit(0, std::move(job)); }

  // Readable when Poll has work.
  int fd() const;
  // Makes fd() readable by `time`. The next Poll forgets it.
  void WakeAt(MonoTime time);
  // Completes the jobs that ended by `now`.
  void Poll(MonoTime now = MonoTime::max());

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace profd
