#pragma once

#include <atomic>
#include <mutex>
#include <string>

#include "daemon/export/consumer.h"
#include "daemon/export/push/push_client.h"
#include "daemon/export/push/push_queue.h"
#include "profd/base/worker.h"
#include "profd/query/selection.h"

namespace profd::push {

// Sends profiles to a server from a thread of its own. While the server is away they wait, and the oldest are dropped.
// For one thread, after LoadCurl.
class Pusher final : public exports::Consumer {
 public:
  explicit Pusher(Duration first_retry = std::chrono::seconds(1)) : queue_(first_retry) {}
  // Spends a few seconds at most on what is left.
  ~Pusher() override;

  // `memory` bounds what is gathered during one interval. What is queued goes to a new server of the same protocol.
  void Configure(PushOptions options, size_t memory);
  Pace pace() const override { return Pace::kSettled; }
  void Add(const Profile& slice) override;
  void AddToStatus(Status& whole) const override { whole.push = status(); }
  PushStatus status() const;

 private:
  Selector PushSelector() const;
  void Enqueue();
  void Wake();
  void SendQueued();
  void LogChange();

  size_t memory_ = 0;
  Profile gathered_;

  mutable std::mutex mutex_;
  PushOptions options_;
  PushQueue queue_;
  bool woken_ = false;
  std::atomic<MonoTime> give_up_at_ = MonoTime::max();

  // The sender's.
  PushClient client_;
  MonoTime alarm_;
  bool worked_ = true;
  Worker sender_{"push"};
};

}  // namespace profd::push
