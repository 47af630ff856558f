#include "daemon/export/push/pusher.h"

#include "daemon/export/push/series.h"
#include "profd/base/host.h"
#include "profd/base/log.h"
#include "profd/profile/long_waits.h"
#include "profd/profile/reduce.h"

namespace profd::push {
namespace {

constexpr Duration kFarewell = std::chrono::seconds(2);

}  // namespace

Pusher::~Pusher() {
  give_up_at_ = MonoNow() + kFarewell;
  Enqueue();
  sender_.Stop();
}

void Pusher::Configure(PushOptions options, size_t memory) {
  memory_ = memory;
  options.labels.try_emplace("instance", HostName());
  const std::lock_guard lock(mutex_);
  if (options.protocol != options_.protocol) queue_.Abandon();
  options_ = std::move(options);
  queue_.RetryAtOnce();
  Wake();
}

Selector Pusher::PushSelector() const {
  return *Selector::Create(
      {.type = options_.off_cpu ? TypeChoice::kWall : TypeChoice::kCpu, .with_memory = options_.memory});
}

void Pusher::Add(const Profile& slice) {
  PushSelector().Gather(slice, gathered_);
  ReduceToFit(gathered_, memory_);
  // Windows fall a little short or long of their length.
  if (gathered_.info.observed >= options_.interval * 9 / 10) Enqueue();
}

void Pusher::Enqueue() {
  SettleLongWaits(gathered_);
  PushSelector().Apply(gathered_);
  std::vector<std::string> requests = EncodePushRequests(std::exchange(gathered_, {}), options_);
  const std::lock_guard lock(mutex_);
  queue_.Add(std::move(requests), options_.queue_size);
  Wake();
}

// The sender may be busy for as long as the server is slow.
void Pusher::Wake() {
  if (!std::exchange(woken_, true)) sender_.Post([this] { SendQueued(); });
}

void Pusher::SendQueued() {
  std::unique_lock lock(mutex_);
  woken_ = false;
  while (true) {
    if (MonoNow() > give_up_at_.load()) return;
    for (const PushQueue::Request* request :
         queue_.Take(PushClient::kRequestsAtOnce - client_.under_way(), MonoNow())) {
      client_.Start(request->number, request->body, options_);
    }
    if (client_.under_way() == 0) break;
    lock.unlock();
    const std::vector<PushClient::Finished> finished = client_.Wait();
    lock.lock();
    for (const auto& [number, outcome] : finished) queue_.Settle(number, outcome, MonoNow());
    LogChange();
  }
  const MonoTime due = queue_.NextDue();
  if (due == MonoTime::max() || (alarm_ > MonoNow() && alarm_ <= due)) return;
  alarm_ = due;
  sender_.PostAt(due, [this] { SendQueued(); });
}

void Pusher::LogChange() {
  const std::string& problem = queue_.status().problem;
  if (std::exchange(worked_, problem.empty()) == problem.empty()) return;
  if (worked_) return Log(LogLevel::kInfo, "pushing to {} works again", options_.url);
  Log(LogLevel::kWarning, "cannot push to {}: {}", options_.url, problem);
}

PushStatus Pusher::status() const {
  const std::lock_guard lock(mutex_);
  PushStatus status = queue_.status();
  status.url = options_.url;
  return status;
}

}  // namespace profd::push
