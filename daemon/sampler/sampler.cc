#include "daemon/sampler/sampler.h"

#include <sys/epoll.h>

#include <array>
#include <atomic>
#include <cstring>

#include "daemon/sampler/memory_hooks.h"
#include "daemon/sampler/settings.h"
#include "daemon/sampler/skeleton.h"
#include "profd/base/log.h"
#include "profd/base/random_seed.h"

namespace profd::sampler {
namespace {

// A CPU takes many steps to go offline or come back. Its events are reopened once it has been quiet this long.
constexpr Duration kHotplugQuiet = std::chrono::milliseconds(100);
constexpr Duration kReopenInterval = std::chrono::minutes(1);
constexpr size_t kThreadStorageBytes = 640;  // with the kernel's own bookkeeping

StackRecord StackRecordAt(const AbiStack& head) {
  const auto* kernel = reinterpret_cast<const uint64_t*>(&head + 1);
  const auto* trailer = reinterpret_cast<const std::byte*>(kernel + head.kernel_depth);
  const auto* probed = reinterpret_cast<const AbiProbedReturn*>(trailer + head.trailer_size);
  const auto* user = reinterpret_cast<const std::byte*>(probed + head.probed_count);
  size_t user_size = 0;
  for (const AbiRange& range : std::span(head.ranges, head.range_count)) user_size += range.size;
  const auto* links = reinterpret_cast<const AbiFrameLink*>(user + user_size);
  return {head,
          {kernel, head.kernel_depth},
          {user, user_size},
          {links, head.link_count},
          {probed, head.probed_count},
          {trailer, head.trailer_size}};
}

void DeliverExec(const AbiExec& exec, RecordSink& sink) {
  const std::string_view path = exec.path;
  const bool cut_short = path.size() == sizeof(exec.path) - 1;
  sink.OnExec(exec.invocation, {.path = cut_short ? "" : path,
                                .file = exec.file,
                                .arguments = {reinterpret_cast<const char*>(&exec + 1), exec.arguments_size}});
}

UniqueFd StartIterator(const bpf_link* link) { return UniqueFd(bpf_iter_create(bpf_link__fd(link))); }

}  // namespace

Sampler::Sampler(BpfObject program, RecordSink& sink)
    : program_(std::move(program)),
      sink_(sink),
      epoll_(epoll_create1(EPOLL_CLOEXEC)),
      ring_(nullptr, ring_buffer__free) {}

Result<std::unique_ptr<Sampler>> Sampler::Start(const SamplerOptions& options, const kernel::KernelStacks& kernel,
                                                size_t memory_limit, RecordSink& sink) {
  PROFD_TRY(CheckSamplerOptions(options));
  auto loads = WatchOwnProgramLoads();
  auto program = BpfObject::Load(options, kernel, memory_limit);
  PROFD_TRY(program);
  std::unique_ptr<Sampler> sampler(new Sampler(std::move(*program), sink));

  const auto on_record = [](void* context, void* data, size_t) {
    auto& self = *static_cast<Sampler*>(context);
    const auto& header = *static_cast<const AbiHeader*>(data);
    self.Deliver(header);
    return KernelTime(header.time) > self.drain_until_ ? -EAGAIN : 0;  // or a busy ring would never let go
  };
  const int ring = bpf_map__fd(sampler->program_->maps.ring);
  sampler->ring_.reset(ring_buffer__new(ring, on_record, sampler.get(), nullptr));
  // Level-triggered, the ring would be ready with a single record in it.
  epoll_event readable{.events = EPOLLIN | EPOLLET};
  if (!sampler->ring_ || epoll_ctl(sampler->fd(), EPOLL_CTL_ADD, ring, &readable) != 0) {
    return FailErrno("mapping the BPF ring");
  }

  AbiControl& control = sampler->program_->bss->control;
  sampler->ResendNames();
  sink.OnStart(*sampler);
  control.first_sweep = 1;
  control.wait_interval = std::nano::den / WaitStacksPerSecond(options);
  control.timer_weight = control.normal_period = std::nano::den / options.frequency;
  PROFD_TRY(sampler->program_.AttachHooks());
  auto events = CpuEvents::Open(options, sampler->program_, sampler->fd());
  PROFD_TRY(events);
  sampler->events_ = std::move(*events);
  if (loads) loads->Read(MonoNow(), sampler->side_band_);
  return sampler;
}

MonoTime Sampler::Drain() {
  std::array<epoll_event, 64> ready{};
  while (epoll_wait(fd(), ready.data(), ready.size(), 0) == std::ssize(ready)) {
  }
  ReadSideBand();
  drain_until_ = side_band_read_;
  ring_buffer__consume(ring_.get());
  ReopenChangedCpus();
  return drain_until_;
}

void Sampler::ReadSideBand() {
  side_band_read_ = MonoNow();
  events_->ReadSideBand(side_band_read_, side_band_);
  side_band_.Deliver(sink_);
}

void Sampler::Deliver(const AbiHeader& header) {
  const MonoTime time = KernelTime(header.time);
  if (time > side_band_read_) ReadSideBand();
  switch (header.kind) {
    case kAbiTotals:
      DeliverTotals(&header);
      break;
    case kAbiCgroup: {
      const auto& cgroup = reinterpret_cast<const AbiCgroup&>(header);
      sink_.OnCgroup(cgroup.id, cgroup.path[0] == '\0' ? "/" : cgroup.path);
      break;
    }
    case kAbiFunctionName:
      sink_.OnFunctionName(reinterpret_cast<const AbiFunctionName&>(header));
      break;
    case kAbiExec:
      DeliverExec(reinterpret_cast<const AbiExec&>(header), sink_);
      break;
    case kAbiModuleLoaded:
    case kAbiModuleFreed:
      sink_.OnKernelCode({.time = time,
                          .loaded = header.kind == kAbiModuleLoaded,
                          .module = true,
                          .name = reinterpret_cast<const AbiNotice&>(header).name});
      break;
    case kAbiCensus:
      sink_.OnCensus(reinterpret_cast<const AbiCensus&>(header));
      break;
    case kAbiOomKill:
      sink_.OnOomKill(reinterpret_cast<const AbiOomKill&>(header));
      break;
    case kAbiCpuChanged:
      changed_cpus_.try_emplace(header.cpu, time, time).first->second.second = time;
      break;
    case kAbiSweepWanted:
      sweep_wanted_ = true;
      break;
    case kAbiSample:
      ++delivered_samples_;
      if (std::cmp_greater_equal(reinterpret_cast<const AbiStack&>(header).sequence, counted_samples_)) {
        ++samples_after_count_;
      }
      [[fallthrough]];
    default:
      sink_.OnStack(StackRecordAt(reinterpret_cast<const AbiStack&>(header)));
  }
}

void Sampler::ReopenChangedCpus() {
  for (const auto& [cpu, change] : std::exchange(changed_cpus_, {})) {
    const auto& [began, latest] = change;
    if (latest + kHotplugQuiet > drain_until_) {
      changed_cpus_[cpu] = change;
      continue;
    }
    const Result<> opened = events_->Reopen(cpu);
    const MonoTime now = MonoNow();
    side_band_.AddLoss(began, now);
    if (opened) continue;
    Log(LogLevel::kWarning, "CPU {} is not sampled, and will be tried again: {}", cpu, opened.error().message);
    changed_cpus_[cpu] = {now, now + kReopenInterval};
  }
}

void Sampler::DeliverTotals(const void* record) {
  AbiTotals totals{};
  std::memcpy(&totals, record, TotalsSize(program_->rodata->settings));
  stacks_wanted_ |= (totals.flags & kAbiStackWanted) != 0;
  sink_.OnTotals(totals);
}

Result<> Sampler::DeliverSpilled(const bpf_map* map) {
  constexpr uint32_t kBatch = 128;
  const size_t size = bpf_map__value_size(map);
  std::array<uint64_t, kBatch> keys{};
  std::vector<std::byte> records(kBatch * size);
  uint32_t bucket = 0;
  for (int status = 0; status != -ENOENT;) {
    uint32_t count = kBatch;
    status = bpf_map_lookup_and_delete_batch(bpf_map__fd(map), &bucket, &bucket, keys.data(), records.data(), &count,
                                             nullptr);
    if (status != 0 && status != -ENOENT) return FailErrno("reading the records that found the ring full", -status);
    Drain();  // first, as the ring has what came before them
    for (uint32_t i = 0; i < count; ++i) Deliver(reinterpret_cast<const AbiHeader&>(records[i * size]));
  }
  return {};
}

Result<bool> Sampler::SweepTotals() {
  sweep_wanted_ = false;
  const UniqueFd iterator = StartIterator(program_->links.sweep_totals);
  if (!iterator) return FailErrno("starting the task iterator");
  const size_t size = TotalsSize(program_->rodata->settings);
  std::vector<std::byte> batch(size * (32 * kKiB / size));  // the kernel's own buffer is no larger
  size_t filled = 0;
  stacks_wanted_ = false;
  swept_threads_ = 0;
  while (true) {
    const ssize_t got = read(iterator.get(), batch.data() + filled, batch.size() - filled);
    if (got < 0 && (errno == EINTR || errno == EAGAIN)) continue;
    if (got < 0) return FailErrno("reading the task iterator");
    Drain();  // first, as the ring has the cgroups that these totals refer to
    if (got == 0) break;
    filled += got;
    size_t used = 0;
    for (; used + size <= filled; used += size, ++swept_threads_) DeliverTotals(&batch[used]);
    filled -= used;
    std::memmove(batch.data(), batch.data() + used, filled);
  }
  program_->bss->control.first_sweep = 0;
  TakeCensus(program_->progs.take_census);
  Drain();
  const uint64_t spilled = std::atomic_ref(program_->bss->counts.spilled);
  if (std::exchange(spilled_, spilled) != spilled) {
    PROFD_TRY(DeliverSpilled(program_->maps.spilled_cgroups));
    PROFD_TRY(DeliverSpilled(program_->maps.spilled_totals));
  }
  return stacks_wanted_;
}

Sampler::Swept Sampler::SweepStacks() const {
  const std::atomic_ref deferred(program_->bss->counts.stacks_deferred);
  const std::atomic_ref locked(program_->bss->counts.stacks_locked);
  const uint64_t deferred_before = deferred;
  const uint64_t locked_before = locked;
  const BpfObject* successors = runtime_programs_.successors();
  const UniqueFd iterator = StartIterator((successors != nullptr ? *successors : program_)->links.sweep_stacks);
  char nothing = 0;  // the stacks go to the ring
  while (read(iterator.get(), &nothing, 1) < 0 && (errno == EINTR || errno == EAGAIN)) {
  }
  if (deferred != deferred_before) return Swept::kOutOfRoom;
  return locked != locked_before ? Swept::kSomeLocked : Swept::kAll;
}

void Sampler::HoldStackSweep(bool hold) { program_->bss->control.hold_stack_sweep = hold ? 1 : 0; }

void Sampler::RetakeStack(uint64_t span) { program_->bss->control.retakes[span % kAbiRetakes] = span; }

Result<> Sampler::SetRates(int frequency, int wait_stacks_per_second) {
  AbiControl& control = program_->bss->control;
  control.wait_interval = std::nano::den / wait_stacks_per_second;
  control.normal_period = std::nano::den / frequency;
  PROFD_TRY(events_->SetFrequency(frequency));
  control.burst_until = 0;
  return {};
}

Result<> Sampler::SetBurst(int frequency, const BurstFilter& filter) {
  AbiControl& control = program_->bss->control;
  control.burst_pid = filter.pid;
  control.burst_cgroup = filter.cgroup;
  control.burst_until = filter.until.time_since_epoch().count();
  return events_->SetFrequency(frequency);
}

void Sampler::ResendCgroups() { ++program_->bss->control.cgroup_epoch; }

void Sampler::Publish(uint64_t key, const AbiRuntime& runtime) {
  runtime_programs_.Load();
  if (bpf_map_update_elem(bpf_map__fd(program_->maps.runtimes), &key, &runtime, BPF_ANY) == 0)
    ++program_->bss->control.runtime_epoch;
}

void Sampler::Withdraw(uint64_t key) { bpf_map_delete_elem(bpf_map__fd(program_->maps.runtimes), &key); }

void Sampler::ResendNames() { program_->bss->control.name_secret = RandomSeed(); }

Result<std::vector<std::pair<uint64_t, AbiAllocation>>> Sampler::LiveAllocations() const {
  constexpr uint32_t kBatch = 4096;
  std::vector<uint64_t> addresses(kBatch);
  std::vector<AbiAllocation> blocks(kBatch);
  std::vector<std::pair<uint64_t, AbiAllocation>> live;
  uint32_t bucket = 0;
  for (int status = 0; status != -ENOENT;) {
    uint32_t count = kBatch;
    status = bpf_map_lookup_batch(bpf_map__fd(program_->maps.allocations), &bucket, &bucket, addresses.data(),
                                  blocks.data(), &count, nullptr);
    if (status != 0 && status != -ENOENT) return FailErrno("reading the live allocations", -status);
    for (uint32_t i = 0; i < count; ++i) {
      if (blocks[i].size != 0 && blocks[i].time >= program_->bss->heap.since)
        live.emplace_back(addresses[i], blocks[i]);
    }
  }
  return live;
}

KernelCounts Sampler::Counts() {
  KernelCounts counts = ReadKernelCounts(program_);
  counted_samples_ = counts.samples_sent;
  samples_after_count_ = 0;
  counts.incidents["mapping_events_lost"] = side_band_.losses();
  counts.incidents["throttled_by_kernel"] = side_band_.throttles();
  return counts;
}

std::vector<Feature> Sampler::Features() const {
  std::vector<Feature> features = program_.features();
  features.push_back(events_->NmiFeature());
  features.push_back(runtime_programs_.Describe());
  return features;
}

size_t Sampler::KernelMemoryBytes() const {
  const BpfObject* successors = runtime_programs_.successors();
  return program_.map_bytes() + (successors != nullptr ? successors->map_bytes() : 0) + cpus() * kSideBandSize +
         swept_threads_ * kThreadStorageBytes;
}

size_t Sampler::MappedBytes() const { return 2 * program_->rodata->settings.ring_size; }

}  // namespace profd::sampler
