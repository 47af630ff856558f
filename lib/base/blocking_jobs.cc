#include "profd/base/blocking_jobs.h"

#include <pthread.h>
#include <sys/timerfd.h>

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "profd/base/unique_fd.h"

namespace profd {
namespace {

constexpr Duration kIdleThreadLife = std::chrono::seconds(2);

}  // namespace

struct BlockingJobs::State : std::enable_shared_from_this<State> {
  struct Finished {
    MonoTime time;
    Completion completion;
  };
  struct Lane {
    std::deque<Job> jobs;
    std::condition_variable filled;
    int threads = 0;
    int busy = 0;
    MonoTime last_start;

    bool IsShortOfThreads() const { return std::ssize(jobs) > threads - busy; }
  };

  Options options;
  std::mutex mutex;
  std::map<uint64_t, Lane> lanes;
  std::deque<Finished> finished;
  std::condition_variable thread_ended;
  UniqueFd timer{timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC)};
  MonoTime alarm = MonoTime::max();
  int threads = 0;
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

  void SeeThatJobsRun(Lane& lane) {
    if (!lane.IsShortOfThreads() || lane.threads == options.max_threads_of_lane || threads == options.max_threads)
      return;
    const MonoTime now = MonoNow();
    if (lane.threads == 0 || (lane.busy == lane.threads && now - lane.last_start >= options.patience)) {
      try {
        std::thread([self = shared_from_this(), &lane] { self->Work(lane); }).detach();
        ++lane.threads;
        ++threads;
      } catch (const std::system_error&) {
        return WakeAt(now + options.patience);  // out of threads for now
      }
    }
    if (lane.IsShortOfThreads()) WakeAt(now + options.patience);
  }

  void Work(Lane& lane) {
    pthread_setname_np(pthread_self(), options.thread_name);
    std::unique_lock lock(mutex);
    while (lane.filled.wait_for(lock, kIdleThreadLife, [&] { return stopping || !lane.jobs.empty(); }) && !stopping) {
      Job job = std::move(lane.jobs.front());
      lane.jobs.pop_front();
      ++lane.busy;
      lane.last_start = MonoNow();
      lock.unlock();
      Completion completion = std::exchange(job, nullptr)();
      lock.lock();
      --lane.busy;
      if (!completion) continue;
      finished.push_back({MonoNow(), std::move(completion)});
      WakeAt(finished.back().time);
    }
    --lane.threads;
    --threads;
    thread_ended.notify_one();
  }
};

BlockingJobs::BlockingJobs(const Options& options) : state_(std::make_shared<State>()) { state_->options = options; }

BlockingJobs::~BlockingJobs() {
  std::unique_lock lock(state_->mutex);
  state_->stopping = true;
  for (auto& [id, lane] : state_->lanes) lane.filled.notify_all();
  state_->thread_ended.wait_for(lock, state_->options.patience, [&] { return state_->threads == 0; });
}

bool BlockingJobs::Submit(uint64_t lane, Job job) {
  const std::lock_guard lock(state_->mutex);
  State::Lane& chosen = state_->lanes[lane];
  if (chosen.jobs.size() == state_->options.max_waiting_in_lane) return false;
  chosen.jobs.push_back(std::move(job));
  chosen.filled.notify_one();
  state_->SeeThatJobsRun(chosen);
  return true;
}

int BlockingJobs::fd() const { return state_->timer.get(); }

void BlockingJobs::WakeAt(MonoTime time) {
  const std::lock_guard lock(state_->mutex);
  state_->WakeAt(time);
}

void BlockingJobs::Poll(MonoTime now) {
  std::vector<Completion> due;
  {
    const std::lock_guard lock(state_->mutex);
    std::deque<State::Finished>& finished = state_->finished;
    for (; !finished.empty() && finished.front().time <= now; finished.pop_front()) {
      due.push_back(std::move(finished.front().completion));
    }
    if (state_->alarm != MonoTime::max()) state_->SetAlarm(finished.empty() ? MonoTime::max() : finished.front().time);
    for (auto& [id, lane] : state_->lanes) state_->SeeThatJobsRun(lane);
    std::erase_if(state_->lanes, [](const auto& each) { return each.second.threads == 0 && each.second.jobs.empty(); });
  }
  for (const Completion& completion : due) completion();
}

}  // namespace profd
