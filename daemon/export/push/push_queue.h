#pragma once

#include <map>
#include <string>
#include <vector>

#include "profd/api/status.h"
#include "profd/base/clock.h"
#include "profd/base/result.h"

namespace profd::push {

// Decides which requests are sent when. A new one never waits for one that has failed.
class PushQueue {
 public:
  struct Request {
    std::string body;
    int64_t number = 0;  // in order of age
    MonoTime due{};
    Duration back_off{};      // 0 until it has failed
    int64_t sent_before = 0;  // by the queue, when it last failed
    int refusals = 0;         // failures while others were getting through
  };

  explicit PushQueue(Duration first_retry) : first_retry_(first_retry) {}

  // Drops older requests to stay within `room` bytes.
  void Add(std::vector<std::string> bodies, size_t room);
  // The next requests to send. Each stays where it is until Settle is given its number.
  std::vector<const Request*> Take(size_t most, MonoTime now);
  // The outcome's code is EAGAIN if it is worth trying again.
  void Settle(int64_t number, const Result<>& outcome, MonoTime now);
  // When Take will next have something, if nothing is added.
  MonoTime NextDue() const;
  // For when the cause of the failures may be gone.
  void RetryAtOnce();
  // Drops what waits, and will not retry what is under way.
  void Abandon();

  const PushStatus& status() const { return status_; }

 private:
  void Drop(const Request& request);
  MonoTime DueTime(const Request& request) const;
  MonoTime BackOff(Duration& back_off, MonoTime now) const;

  Duration first_retry_;
  std::map<int64_t, Request> waiting_;
  std::map<int64_t, Request> under_way_;
  size_t room_ = 0;
  int64_t next_number_ = 0;
  PushStatus status_;
  bool dropped_since_add_ = false;
  // While nothing gets through, the retries share a pause, however many they are.
  Duration back_off_{};
  MonoTime paused_until_;
};

}  // namespace profd::push
