#include "daemon/export/push/push_queue.h"

#include <algorithm>
#include <random>
#include <utility>

#include "profd/base/random_seed.h"

namespace profd::push {
namespace {

constexpr Duration kLongestBackOff = std::chrono::minutes(1);
// Pyroscope answers 429 when it is busy, and also for ever to a series past its limit.
constexpr int kMostRefusals = 10;

}  // namespace

void PushQueue::Add(std::vector<std::string> bodies, size_t room) {
  room_ = room;
  dropped_since_add_ = false;
  for (std::string& body : bodies) {
    status_.queued_bytes += std::ssize(body);
    waiting_[next_number_] = {.body = std::move(body), .number = next_number_};
    ++next_number_;
  }
  while (waiting_.size() > bodies.size() && status_.queued_bytes > static_cast<int64_t>(room)) {
    Drop(waiting_.extract(waiting_.begin()).mapped());
    if (status_.problem.empty()) status_.problem = "the server is too slow, so the oldest requests are dropped";
  }
}

std::vector<const PushQueue::Request*> PushQueue::Take(size_t most, MonoTime now) {
  std::vector<std::pair<MonoTime, int64_t>> due;
  for (const auto& [number, request] : waiting_) {
    if (DueTime(request) <= now) due.emplace_back(request.due, number);
  }
  most = std::min(due.size(), most);
  std::ranges::partial_sort(due, due.begin() + static_cast<ptrdiff_t>(most));
  due.resize(most);
  size_t bytes = 0;
  for (const auto& [number, request] : under_way_) bytes += request.body.size();
  std::vector<const Request*> taken;
  for (const auto& [time, number] : due) {
    // What is being sent cannot be dropped, so it must leave room for newer requests.
    bytes += waiting_.at(number).body.size();
    if (!under_way_.empty() && bytes > room_ / 2) break;
    taken.push_back(&under_way_.insert(waiting_.extract(number)).position->second);
  }
  return taken;
}

void PushQueue::Settle(int64_t number, const Result<>& outcome, MonoTime now) {
  Request request = std::move(under_way_.extract(number).mapped());
  if (outcome) {
    ++status_.sent;
    status_.queued_bytes -= std::ssize(request.body);
    back_off_ = {};
    paused_until_ = {};
    if (status_.queued_bytes == 0 && !dropped_since_add_) status_.problem.clear();
    return;
  }
  ++status_.failed;
  status_.problem = outcome.error().message;
  if (now >= paused_until_) paused_until_ = BackOff(back_off_, now);
  if (std::exchange(request.sent_before, status_.sent) != status_.sent) ++request.refusals;
  if (outcome.error().code != EAGAIN || request.refusals >= kMostRefusals) return Drop(request);
  request.due = BackOff(request.back_off, now);
  waiting_[number] = std::move(request);
}

void PushQueue::Drop(const Request& request) {
  status_.queued_bytes -= std::ssize(request.body);
  ++status_.dropped;
  dropped_since_add_ = true;
}

void PushQueue::Abandon() {
  for (const auto& [number, request] : std::exchange(waiting_, {})) Drop(request);
  for (auto& [number, request] : under_way_) request.refusals = kMostRefusals;
}

MonoTime PushQueue::NextDue() const {
  MonoTime next = MonoTime::max();
  for (const auto& [number, request] : waiting_) next = std::min(next, DueTime(request));
  return next;
}

void PushQueue::RetryAtOnce() {
  paused_until_ = {};
  for (auto& [number, request] : waiting_) request.due = {};
}

MonoTime PushQueue::DueTime(const Request& request) const {
  return request.back_off == Duration{} ? request.due : std::max(request.due, paused_until_);
}

MonoTime PushQueue::BackOff(Duration& back_off, MonoTime now) const {
  back_off = std::clamp(back_off * 2, first_retry_, kLongestBackOff);
  // So that a fleet does not return to a recovering server all at once.
  std::minstd_rand random(RandomSeed());
  return now + Duration(std::uniform_int_distribution(back_off.count() * 3 / 4, back_off.count())(random));
}

}  // namespace profd::push
