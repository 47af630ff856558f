#include "daemon/serve/feed.h"

#include <unistd.h>

#include <future>

#include "daemon/export/metrics/status_metrics.h"

namespace profd::serve {
namespace {

// A flush visits every thread, and anyone who reaches the port can ask for one. Requests wait, and share the next.
constexpr Duration kFlushSpacing = std::chrono::milliseconds(50);
constexpr Duration kFlushSpacingPerThread = std::chrono::microseconds(100);
constexpr Duration kLongestFlushSpacing = std::chrono::milliseconds(750);
constexpr size_t kMostWaitingScrapes = 256;

}  // namespace

void Feed::Configure(FeedOptions options, std::function<std::vector<exports::Consumer*>()> consumers) {
  worker_.Post([this, options = std::move(options), consumers = std::move(consumers)] {
    options_ = options;
    consumers_ = consumers();
  });
}

void Feed::SetCollector(collect::Collector* collector) {
  const auto done = std::make_shared<std::promise<void>>();
  worker_.Post([this, collector, done] {
    collector_ = collector;
    done->set_value();
  });
  done->get_future().wait();
}

void Feed::OnSlice(collect::Slice slice) {
  worker_.Post([this, slice = std::move(slice)] { Distribute(slice); });
}

void Feed::Distribute(const collect::Slice& slice) {
  const history::SharedProfile& latest = slice.profile;
  const history::SharedProfile& so_far = slice.so_far;
  history_.SetNearMemoryLimit(slice.near_memory_limit);
  history_.Add(latest, slice.ends_window, so_far);
  collected_until_ = latest->info.range.end;
  threads_ = latest->threads().size();
  captures_.Add(*latest, options_.memory);
  for (exports::Consumer* consumer : consumers_) {
    if (consumer->pace() == exports::Consumer::Pace::kAtOnce) {
      consumer->Add(*latest);
      consumer->Revise(so_far ? *so_far : *latest, slice.settles);
    } else if (slice.settles) {
      consumer->Add(so_far ? *so_far : *latest);
    }
  }
}

void Feed::WhenCurrent(Worker::Task task) {
  worker_.Post([this, task = std::move(task)] { AwaitFlush(task); });
}

void Feed::AwaitFlush(Worker::Task task) {
  awaiting_flush_.push_back(std::move(task));
  if (awaiting_flush_.size() > 1) return;
  const Duration spacing =
      std::min(kFlushSpacing + kFlushSpacingPerThread * static_cast<int64_t>(threads_), kLongestFlushSpacing);
  worker_.PostAt(std::max(MonoNow(), last_flush_ + spacing), [this] { Flush(); });
}

void Feed::Flush() {
  last_flush_ = MonoNow();
  const auto tasks = std::make_shared<std::vector<Worker::Task>>(std::exchange(awaiting_flush_, {}));
  if (collector_ == nullptr) return;
  collector_->Flush([this, tasks] {
    worker_.Post([this, tasks] {
      for (const Worker::Task& task : std::exchange(*tasks, {})) {
        if (collector_ != nullptr) task();
      }
      metrics_text_ = std::string();
    });
  });
}

Status Feed::CurrentStatus() const {
  Status status{.version = PROFD_VERSION,
                .pid = getpid(),
                .uptime = MonoNow() - started_,
                .scope_cgroups = options_.scope.cgroups,
                .scope_pid = options_.scope.pid,
                .health = collector_->health(),
                .store = history_.status().store};
  for (const exports::Consumer* consumer : consumers_) consumer->AddToStatus(status);
  return status;
}

void Feed::GetStatus(std::function<void(const Status&)> use) {
  WhenCurrent([this, use = std::move(use)] { use(CurrentStatus()); });
}

// Anyone on the machine may ask, so asking more often must not cost more.
void Feed::SendMetrics(std::shared_ptr<HttpReply> reply) {
  worker_.Post([this, reply = std::move(reply)] {
    if (reply->Abandoned() || awaiting_flush_.size() >= kMostWaitingScrapes) return;
    AwaitFlush([this, reply] {
      if (reply->Abandoned()) return;
      if (metrics_text_.empty()) {
        metrics::Exposition out;
        metrics_.Write(out);
        metrics::WriteStatusMetrics(CurrentStatus(), history_.status().fault, out);
        metrics_text_ = out.Take();
      }
      reply->Send({.content_type = std::string(metrics::kMetricsContentType), .body = metrics_text_});
    });
  });
}

void Feed::Capture(Selector selector, PprofOptions format, Duration length, std::shared_ptr<HttpReply> reply) {
  worker_.Post([=, this, shared = std::make_shared<Selector>(std::move(selector)), reply = std::move(reply)] {
    const std::optional<Captures::Id> id = captures_.Open(std::move(*shared), format, reply);
    if (!id) return;
    AwaitFlush([this, id] { captures_.Begin(*id); });
    worker_.PostAt(MonoNow() + length, [this, id] { AwaitFlush([this, id] { captures_.Answer(*id); }); });
  });
}

}  // namespace profd::serve
