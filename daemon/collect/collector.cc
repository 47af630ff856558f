#include "daemon/collect/collector.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <future>

#include "daemon/collect/own_usage.h"
#include "daemon/collect/pipeline.h"
#include "profd/base/log.h"

namespace profd::collect {
namespace {

// Longer than loading the programs or naming a last slice can take on a machine that is merely slow.
constexpr Duration kStuckAfter = std::chrono::seconds(45);

}  // namespace

// Runs the pipeline on its thread, and other threads' requests between its steps.
class Collector::Impl {
 public:
  explicit Impl(SliceSink sink) : sink_(std::move(sink)), thread_([this] { Run(); }) {}

  ~Impl() {
    Post([this] { stopping_ = true; });
    thread_.join();
  }

  Result<> Call(const std::function<Result<>()>& request) {
    const auto task = std::make_shared<std::packaged_task<Result<>()>>(request);
    std::future<Result<>> result = task->get_future();
    Post([task] { (*task)(); });
    return result.get();
  }

  void Post(std::function<void()> request) {
    const std::scoped_lock lock(mutex_);
    requests_.push_back(std::move(request));
    eventfd_write(wake_.get(), 1);
  }

  Health health() const {
    const std::scoped_lock lock(mutex_);
    Health health = health_;
    health.own_cpu += ProcessCpuTime();
    health.memory_bytes += static_cast<int64_t>(ResidentBytes());
    return health;
  }

  bool Alive() const { return MonoNow() - last_step_.load() < kStuckAfter; }

  collector_bpf& programs() const { return pipeline_->programs(); }

  // The rest are for the collector's thread.

  Result<> Resume() {
    if (pipeline_) return {};
    auto pipeline = Pipeline::Start(options_, health_, wake_.get(), [this](Slice slice, const Health& health) {
      SetHealth(health);
      sink_(std::move(slice));
    });
    PROFD_TRY(pipeline);
    pipeline_ = std::move(*pipeline);
    Health running = health_;
    running.paused = false;
    SetHealth(running);
    return {};
  }

  void Pause() {
    if (!pipeline_) return;
    pipeline_->Finish();
    pipeline_.reset();
    Health paused = health_;
    paused.paused = true;
    paused.memory_bytes = 0;
    SetHealth(paused);
  }

  Result<> Reconfigure(const CollectorOptions& options) {
    PROFD_TRY(sampler::CheckSamplerOptions(options.sampler));
    const bool running = pipeline_ != nullptr;
    Pause();
    const CollectorOptions before = std::exchange(options_, options);
    Result<> started = running ? Resume() : Result<>();
    if (started) return {};
    options_ = before;
    if (const Result<> restored = Resume(); !restored) {
      Log(LogLevel::kError, "collection is paused: {}", restored.error().message);
    }
    return started;
  }

  void Flush(const std::function<void()>& done) { pipeline_ ? pipeline_->Flush(done) : done(); }

  Result<> StartBurst(const Burst& burst) {
    if (!pipeline_) return Fail("the daemon is paused; run profctl resume first");
    return pipeline_->StartBurst(burst);
  }

 private:
  void Run() {
    pthread_setname_np(pthread_self(), "profd-collect");
    while (!stopping_) {
      if (pipeline_) {
        pipeline_->Step();
      } else {
        WaitForRequest();
      }
      // Until none is left, since a request that finishes a pipeline uses up the wake-ups of later ones.
      for (auto requests = TakeRequests(); !requests.empty(); requests = TakeRequests()) {
        for (const auto& request : requests) request();
      }
      last_step_ = MonoNow();
    }
    Pause();
  }

  void WaitForRequest() const {
    pollfd watched{wake_.get(), POLLIN};
    poll(&watched, 1, static_cast<int>(kStuckAfter / 2 / std::chrono::milliseconds(1)));
    eventfd_t ignored = 0;
    eventfd_read(wake_.get(), &ignored);
  }

  std::vector<std::function<void()>> TakeRequests() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(requests_, {});
  }

  void SetHealth(const Health& health) {
    const std::scoped_lock lock(mutex_);
    health_ = health;
  }

  const SliceSink sink_;
  const UniqueFd wake_{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  mutable std::mutex mutex_;
  std::vector<std::function<void()>> requests_;
  Health health_;  // without this process's own CPU time and resident memory
  std::atomic<MonoTime> last_step_ = MonoNow();
  CollectorOptions options_;
  std::unique_ptr<Pipeline> pipeline_;
  bool stopping_ = false;
  std::thread thread_;
};

Collector::Collector(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Collector::~Collector() = default;

Result<std::unique_ptr<Collector>> Collector::Start(const CollectorOptions& options, SliceSink sink) {
  std::unique_ptr<Collector> collector(new Collector(std::make_unique<Impl>(std::move(sink))));
  PROFD_TRY(collector->Reconfigure(options));
  PROFD_TRY(collector->Resume());
  return collector;
}

void Collector::Flush(std::function<void()> done) {
  impl_->Post([impl = impl_.get(), done = std::move(done)] { impl->Flush(done); });
}

Result<> Collector::Reconfigure(const CollectorOptions& options) {
  return impl_->Call([&] { return impl_->Reconfigure(options); });
}

Result<> Collector::StartBurst(const Burst& burst) {
  return impl_->Call([&] { return impl_->StartBurst(burst); });
}

void Collector::Pause() {
  std::ignore = impl_->Call([&] {
    impl_->Pause();
    return Result<>();
  });
}

Result<> Collector::Resume() {
  return impl_->Call([&] { return impl_->Resume(); });
}

collector_bpf& Collector::programs() const { return impl_->programs(); }
Health Collector::health() const { return impl_->health(); }
bool Collector::Alive() const { return impl_->Alive(); }

}  // namespace profd::collect
