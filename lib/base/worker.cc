#include "profd/base/worker.h"

#include <pthread.h>

namespace profd {

Worker::Worker(const char* name) : thread_([this] { Run(); }) { pthread_setname_np(thread_.native_handle(), name); }

void Worker::PostAt(MonoTime due, Task task) {
  const std::lock_guard lock(mutex_);
  if (stopping_) return;
  tasks_.emplace(due, std::move(task));
  changed_.notify_one();
}

size_t Worker::waiting() const {
  const std::lock_guard lock(mutex_);
  return tasks_.size();
}

void Worker::Stop() {
  std::multimap<MonoTime, Task> dropped;  // destroyed outside the lock
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    const MonoTime now = MonoNow();
    while (!tasks_.empty() && tasks_.rbegin()->first > now) dropped.insert(tasks_.extract(std::prev(tasks_.end())));
    changed_.notify_one();
  }
  if (thread_.joinable()) thread_.join();
}

void Worker::Run() {
  while (const Task task = Next()) task();
}

Worker::Task Worker::Next() {
  std::unique_lock lock(mutex_);
  while (true) {
    if (tasks_.empty()) {
      if (stopping_) return nullptr;
      changed_.wait(lock);
    } else if (const MonoTime due = tasks_.begin()->first; due > MonoNow()) {
      changed_.wait_until(lock, due);
    } else {
      return std::move(tasks_.extract(tasks_.begin()).mapped());
    }
  }
}

}  // namespace profd
