#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <thread>

#include "profd/base/clock.h"

namespace profd {

// A thread that runs tasks one at a time, in the order in which they fall due. Every method is thread-safe.
class Worker {
 public:
  using Task = std::function<void()>;

  // The name, of up to 15 bytes, shows in profiles.
  explicit Worker(const char* name);
  ~Worker() { Stop(); }

  void Post(Task task) { PostAt(MonoNow(), std::move(task)); }
  void PostAt(MonoTime due, Task task);
  size_t waiting() const;

  // Runs the tasks that are due, and drops the others and any posted later. Not for the worker's own thread.
  void Stop();

 private:
  void Run();
  Task Next();

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::multimap<MonoTime, Task> tasks_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace profd
