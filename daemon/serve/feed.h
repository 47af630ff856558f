#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <vector>

#include "daemon/collect/collector.h"
#include "daemon/export/metrics/time_metrics.h"
#include "daemon/history/history.h"
#include "daemon/serve/captures.h"
#include "profd/base/worker.h"

namespace profd::serve {

struct FeedOptions {
  sampler::Scope scope;
  size_t memory = 0;  // for what scrapes gather
};

// Takes slices off the collector's thread, and hands each to the history and the consumers.
// Nothing here waits for a disk or a client. Every method is thread-safe, and callbacks run on the feed's thread.
class Feed {
 public:
  Feed(history::History& history, const metrics::TimeMetrics& metrics) : history_(history), metrics_(metrics) {}

  // `consumers` runs on the feed's thread, and what it returns replaces the former ones.
  void Configure(FeedOptions options, std::function<std::vector<exports::Consumer*>()> consumers);
  void OnSlice(collect::Slice slice);
  // Returns once the former collector is no longer in use.
  void SetCollector(collect::Collector* collector);

  // Runs the task once all that has happened up to now is in the history.
  void WhenCurrent(Worker::Task task);
  WallTime collected_until() const { return collected_until_; }

  // These are current too.
  void GetStatus(std::function<void(const Status&)> use);
  void SendMetrics(std::shared_ptr<HttpReply> reply);
  void Capture(Selector selector, PprofOptions format, Duration length, std::shared_ptr<HttpReply> reply);

 private:
  void Distribute(const collect::Slice& slice);
  void AwaitFlush(Worker::Task task);
  void Flush();
  Status CurrentStatus() const;

  history::History& history_;
  collect::Collector* collector_ = nullptr;
  FeedOptions options_;
  MonoTime started_ = MonoNow();
  std::atomic<WallTime> collected_until_;

  std::vector<Worker::Task> awaiting_flush_;
  MonoTime last_flush_;
  size_t threads_ = 0;  // in the last slice

  const metrics::TimeMetrics& metrics_;
  std::string metrics_text_;  // for all who waited for one flush
  Captures captures_;
  std::vector<exports::Consumer*> consumers_;
  Worker worker_{"feed"};
};

}  // namespace profd::serve
