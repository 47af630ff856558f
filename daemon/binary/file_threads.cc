#include "daemon/binary/file_threads.h"

#include <pthread.h>
#include <sys/eventfd.h>

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

namespace profd {
namespace {

constexpr int kMaxFileThreads = 64;
// A job may also hang on another device than its own, as it follows a path.
constexpr int kMaxThreadsOfDevice = 4;
constexpr Duration kFileJobPatience = std::chrono::milliseconds(200);
constexpr Duration kFileThreadLinger = std::chrono::seconds(2);
constexpr size_t kMaxJobsOfDevice = 4096;

}  // namespace

struct FileThreads::State : std::enable_shared_from_this<State> {
  struct Queue {
    std::deque<Job> jobs;
    std::condition_variable filled;
    int threads = 0;
    int busy = 0;
    MonoTime last_start;
  };

  std::mutex mutex;
  std::map<uint64_t, Queue> queues;
  std::vector<Completion> completions;
  std::condition_variable thread_ended;
  UniqueFd completed{eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)};
  int threads = 0;
  bool stopping = false;

  void Staff(Queue& queue) {
    if (queue.jobs.empty() || queue.busy < queue.threads || threads == kMaxFileThreads) return;
    if (queue.threads == kMaxThreadsOfDevice ||
        (queue.threads > 0 && MonoNow() - queue.last_start < kFileJobPatience)) {
      return;
    }
    try {
      std::thread([self = shared_from_this(), &queue] { self->Work(queue); }).detach();
    } catch (const std::system_error&) {
      return;  // the next Poll tries again
    }
    ++queue.threads;
    ++threads;
  }

  void Work(Queue& queue) {
    pthread_setname_np(pthread_self(), "profd-files");
    std::unique_lock lock(mutex);
    while (queue.filled.wait_for(lock, kFileThreadLinger, [&] { return stopping || !queue.jobs.empty(); }) &&
           !stopping) {
      Job job = std::move(queue.jobs.front());
      queue.jobs.pop_front();
      ++queue.busy;
      queue.last_start = MonoNow();
      lock.unlock();
      Completion completion = std::exchange(job, nullptr)();
      lock.lock();
      --queue.busy;
      if (!completion) continue;
      if (completions.empty()) eventfd_write(completed.get(), 1);
      completions.push_back(std::move(completion));
    }
    --queue.threads;
    --threads;
    thread_ended.notify_one();
  }
};

FileThreads::FileThreads(Wakeups& wakeups) : state_(std::make_shared<State>()) {
  wakeups.Watch(state_->completed.get());
}

FileThreads::~FileThreads() {
  std::unique_lock lock(state_->mutex);
  state_->stopping = true;
  for (auto& [device, queue] : state_->queues) queue.filled.notify_all();
  state_->thread_ended.wait_for(lock, kFileJobPatience, [&] { return state_->threads == 0; });
}

bool FileThreads::Submit(uint64_t device, Job job) {
  const std::lock_guard lock(state_->mutex);
  State::Queue& queue = state_->queues[device];
  if (queue.jobs.size() == kMaxJobsOfDevice) return false;
  queue.jobs.push_back(std::move(job));
  queue.filled.notify_one();
  state_->Staff(queue);
  return true;
}

void FileThreads::Poll() {
  std::vector<Completion> completions;
  {
    const std::lock_guard lock(state_->mutex);
    eventfd_t count = 0;
    if (!state_->completions.empty()) eventfd_read(state_->completed.get(), &count);
    completions.swap(state_->completions);
    for (auto& [device, queue] : state_->queues) state_->Staff(queue);
    std::erase_if(state_->queues,
                  [](const auto& each) { return each.second.threads == 0 && each.second.jobs.empty(); });
  }
  for (const Completion& completion : completions) completion();
}

}  // namespace profd
