#include "daemon/process/background.h"

#include <pthread.h>
#include <sys/timerfd.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "profd/base/unique_fd.h"

namespace profd {
namespace {

constexpr Duration kJobPatience = std::chrono::milliseconds(100);

}  // namespace

struct Background::State : std::enable_shared_from_this<State> {
  struct Finished {
    MonoTime time;
    Completion completion;
  };

  std::mutex mutex;
  std::condition_variable changed;
  std::deque<Job> jobs;
  std::deque<Finished> finished;
  UniqueFd timer{timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC)};
  MonoTime alarm = MonoTime::max();
  MonoTime last_start;
  int threads = 0;
  int busy = 0;
  bool stopping = false;

  // Setting a timer also makes it unreadable.
  void SetAlarm(MonoTime time) {
    alarm = time;
    itimerspec setting{};
    if (time != MonoTime::max()) {
      const Duration at = std::max(time.time_since_epoch(), Duration(1));
      setting.it_value = {.tv_sec = at / std::chrono::seconds(1), .tv_nsec = (at % std::chrono::seconds(1)).count()};
    }
    timerfd_settime(timer.get(), TFD_TIMER_ABSTIME, &setting, nullptr);
  }

  void WakeAt(MonoTime time) {
    if (time < alarm) SetAlarm(time);
  }

  void SeeThatJobsRun() {
    if (std::ssize(jobs) <= threads - busy || threads == kMaxThreads) return;
    const MonoTime now = MonoNow();
    if (threads == 0 || (busy == threads && now - last_start >= kJobPatience)) {
      try {
        std::thread([self = shared_from_this()] { self->Work(); }).detach();
        ++threads;
      } catch (const std::system_error&) {
        return WakeAt(now + kJobPatience);  // out of threads for now
      }
    }
    if (std::ssize(jobs) > threads - busy) WakeAt(now + kJobPatience);
  }

  void Work() {
    pthread_setname_np(pthread_self(), "profd-proc");
    std::unique_lock lock(mutex);
    while (true) {
      changed.wait(lock, [&] { return stopping || !jobs.empty(); });
      if (stopping) break;
      Job job = std::move(jobs.front());
      jobs.pop_front();
      ++busy;
      last_start = MonoNow();
      lock.unlock();
      Completion completion = std::exchange(job, nullptr)();
      lock.lock();
      --busy;
      if (!completion) continue;
      finished.push_back({MonoNow(), std::move(completion)});
      WakeAt(finished.back().time);
    }
    --threads;
    changed.notify_all();
  }
};

Background::Background() : state_(std::make_shared<State>()) {}

Background::~Background() {
  std::unique_lock lock(state_->mutex);
  state_->stopping = true;
  state_->changed.notify_all();
  state_->changed.wait_for(lock, kJobPatience, [&] { return state_->threads == 0; });
}

void Background::Submit(Job job) {
  const std::lock_guard lock(state_->mutex);
  state_->jobs.push_back(std::move(job));
  state_->changed.notify_one();
  state_->SeeThatJobsRun();
}

int Background::fd() const { return state_->timer.get(); }

void Background::WakeAt(MonoTime time) {
  const std::lock_guard lock(state_->mutex);
  state_->WakeAt(time);
}

void Background::Poll(MonoTime now) {
  std::vector<State::Finished> due;
  {
    const std::lock_guard lock(state_->mutex);
    std::deque<State::Finished>& finished = state_->finished;
    for (; !finished.empty() && finished.front().time <= now; finished.pop_front()) {
      due.push_back(std::move(finished.front()));
    }
    if (state_->alarm != MonoTime::max()) state_->SetAlarm(finished.empty() ? MonoTime::max() : finished.front().time);
    state_->SeeThatJobsRun();
  }
  for (const State::Finished& job : due) job.completion(job.time);
}

}  // namespace profd
