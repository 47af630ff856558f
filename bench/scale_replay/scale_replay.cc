// scale_replay PID CPUS THREADS STATE_FOLDER: captures a running process's stack records, and replays them through
// unwinding, naming, history and metrics at the rates of a busy machine of that size. Prints one row of a table.
#include <poll.h>

#include <random>

#include "bench/scale_replay/capture.h"
#include "daemon/collect/own_usage.h"
#include "daemon/config/config.h"
#include "daemon/export/metrics/time_metrics.h"
#include "daemon/history/history.h"
#include "daemon/reader/reader.h"
#include "daemon/sampler/settings.h"
#include "profd/profile/reduce.h"

namespace profd {
namespace {

constexpr int kWarmUpWindows = 2;
constexpr int kMeasuredWindows = 12;
constexpr uint64_t kWindow = collect::kWindowLength.count();
constexpr int64_t kWindowSeconds = collect::kWindowLength / std::chrono::seconds(1);

// Every CPU is busy, and every thread both runs and waits in every window.
class Replay {
 public:
  Replay(const Capture& capture, collect::Symbolizer& symbolizer, int cpus, int threads)
      : capture_(capture), symbolizer_(symbolizer), cpus_(cpus), threads_(threads) {}

  account::RawSlice PlayWindow() {
    const sampler::SamplerOptions defaults;
    const uint64_t period = std::nano::den / defaults.frequency;
    for (int64_t i = 0; i < kWindowSeconds * defaults.frequency * cpus_; ++i) {
      Send(kAbiSample, AnyThread(), {.weight = period});
    }
    const int64_t waits = kWindowSeconds * sampler::WaitStacksPerSecond(defaults, cpus_);
    for (int64_t i = 0; i < waits; ++i) {
      const uint64_t thread = AnyThread();
      const uint64_t began = Now() + (kWindow / waits * i) + 1;
      const AbiWait wait{began, began + 1000, began + 1100, kWindow * threads_ / waits};
      Send(kAbiWaker, AnyThread(), {.subject = thread + 1, .wait = wait});
      Send(kAbiWait, thread, {.wait = wait});
    }
    ++windows_;
    ledger_.BeginSweep();
    for (int thread = 0; thread < threads_; ++thread) {
      const uint64_t running = Now() / threads_ * cpus_;
      router_.OnTotals({.header = {.time = Now()},
                        .thread = Thread(thread),
                        .usage = {.running = running, .user_ticks = running, .voluntary_switches = windows_},
                        .blocked = Now() - (2 * running)});
    }
    while (!Poll()) poll(nullptr, 0, 1);
    return ledger_.EndSweep();
  }

  size_t ring_bytes() const { return ring_bytes_; }
  int64_t stacks() const { return stacks_; }

 private:
  uint64_t Now() const { return windows_ * kWindow; }
  uint64_t AnyThread() { return random_() % threads_; }

  AbiThread Thread(uint64_t number) const {
    AbiThread thread = capture_[kAbiSample][number % capture_[kAbiSample].size()].head.thread;
    thread.span = number + 1;
    thread.tid = static_cast<int32_t>(number + 1);
    return thread;
  }

  void Send(AbiRecordKind kind, uint64_t thread, const AbiStack& details) {
    const CapturedStack& stack = capture_[kind][random_() % capture_[kind].size()];
    AbiStack head = stack.head;
    head.header = {kind, static_cast<uint32_t>(thread % cpus_),
                   static_cast<uint64_t>(polled_.time_since_epoch().count())};
    head.thread.span = thread + 1;
    head.weight = details.weight;
    head.subject = details.subject;
    head.wait = details.wait;
    head.flags = (head.flags & ~kAbiSpansSweep) | kAbiBlockedChosen;
    router_.OnStack({head, stack.kernel, stack.user, stack.links});
    ring_bytes_ += stack.RingBytes();
    if (++stacks_ % 256 == 0) Poll();
    while (symbolizer_.user().Congested() && !Poll()) poll(nullptr, 0, 1);
  }

  // True if nothing waits for a binary.
  bool Poll() {
    symbolizer_.Poll(polled_ = MonoNow());
    return symbolizer_.Settled(polled_);
  }

  const Capture& capture_;
  collect::Symbolizer& symbolizer_;
  account::Ledger ledger_{{}};
  account::HandlerLedger handlers_;
  collect::RecordRouter router_{symbolizer_, ledger_, handlers_};
  int cpus_;
  int threads_;
  std::minstd_rand random_{1};  // NOLINT(bugprone-random-generator-seed): runs must repeat
  MonoTime polled_ = MonoNow();
  uint64_t windows_ = 0;
  size_t ring_bytes_ = 0;
  int64_t stacks_ = 0;
};

Result<> PrintRow(int32_t pid, int cpus, int threads, const std::string& directory) {
  const collect::CollectorOptions options =
      config::DefaultConfig({.cpus = cpus, .memory = 4096 * kMiB * cpus}).collector;
  const auto symbolizer = collect::Symbolizer::Create(options);
  PROFD_TRY(symbolizer);
  account::Ledger unused({});
  account::HandlerLedger handlers;
  collect::RecordRouter router(**symbolizer, unused, handlers);
  const Result<Capture> capture = CaptureProcess(pid, **symbolizer, router);
  PROFD_TRY(capture);
  size_t capture_bytes = 0;
  for (const auto& kind : *capture) {
    for (const CapturedStack& stack : kind) capture_bytes += stack.RingBytes();
  }
  const budget::MemoryBudget shares(options.memory_limit);
  auto history = history::History::Open({.directory = directory, .memory = shares});
  PROFD_TRY(history);

  Replay replay(*capture, **symbolizer, cpus, threads);
  metrics::TimeMetrics metrics;
  metrics.SetMaxNames(config::Config().max_metric_names);
  Health health;
  Duration cpu_before{};
  size_t most_memory = 0;
  const auto cpu_used = [&] { return ProcessCpuTime() + (*symbolizer)->readers().cpu; };
  WallTime wall = std::chrono::floor<std::chrono::hours>(WallNow()) - std::chrono::hours(1);
  for (int window = 0; window < kWarmUpWindows + kMeasuredWindows; ++window, wall += collect::kWindowLength) {
    if (window == kWarmUpWindows) cpu_before = cpu_used();
    const auto profile = std::make_shared<Profile>((*symbolizer)->Write(replay.PlayWindow(), {}, {}, &health));
    ReduceToFit(*profile, shares.For(budget::Use::kProfile));
    profile->info = {.range = {wall, wall + collect::kWindowLength}, .observed = collect::kWindowLength, .cpus = cpus};
    metrics.Add(*profile);
    metrics.Revise(*profile, true);
    (*history)->Add(profile, true);
    const size_t memory = collect::ResidentBytes() + (*symbolizer)->readers().memory_bytes - capture_bytes;
    most_memory = std::max(most_memory, memory);
    (*symbolizer)->traces().DropUnused();
    if ((*symbolizer)->NamesExceed(shares.For(budget::Use::kNames))) (*symbolizer)->ForgetNames();
    poll(nullptr, 0, 200 + (4 * cpus));  // windows are ten seconds apart, which leaves the store time to write
  }
  history->reset();
  const double cores = Seconds(cpu_used() - cpu_before) / kMeasuredWindows / kWindowSeconds;
  const double seconds = (kWarmUpWindows + kMeasuredWindows) * kWindowSeconds;
  fmt::print("| {} | {} | {:.0f} | {:.2f}% | {:.1f} | {} of {} | {:.1f} | {:.1f}% |\n", cpus, threads,
             static_cast<double>(replay.stacks()) / seconds, cores * 100,
             cores * seconds * 1e6 / static_cast<double>(replay.stacks()), most_memory / kMiB,
             options.memory_limit / kMiB, static_cast<double>(replay.ring_bytes()) / seconds / kMiB,
             100 * static_cast<double>(health.stacks_complete) / static_cast<double>(health.user_stacks));
  return {};
}

}  // namespace
}  // namespace profd

int main(int argc, char** argv) {
  if (argc > 1 && argv[1] == profd::reader::kReaderFlag)
    return profd::reader::RunReader({argv, static_cast<size_t>(argc)});
  const profd::Result<> done =
      argc == 5 ? profd::PrintRow(std::stoi(argv[1]), std::stoi(argv[2]), std::stoi(argv[3]), argv[4])
                : profd::Fail("usage: scale_replay PID CPUS THREADS STATE_FOLDER");
  if (!done) fmt::print(stderr, "{}\n", done.error().message);
  return done ? 0 : 1;
}
