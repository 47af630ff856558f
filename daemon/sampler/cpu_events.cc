#include "daemon/sampler/cpu_events.h"

#include <linux/perf_event.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <thread>

#include "daemon/arch/arch.h"
#include "daemon/sampler/skeleton.h"
#include "profd/base/log.h"

namespace profd::sampler {
namespace {

// About 50 a second on a busy core, and none on an idle one.
constexpr uint64_t kNmiPeriodCycles = 60'000'011;

perf_event_attr AttributesOf(const EventKind& event) {
  perf_event_attr attributes{};
  attributes.size = sizeof(attributes);
  attributes.type = event.type;
  attributes.config = event.config;
  attributes.disabled = 1;
  return attributes;
}

// With the times that every side-band record needs.
void AskForKernelCode(perf_event_attr& attributes) {
  attributes.ksymbol = 1;
  attributes.sample_type = PERF_SAMPLE_TIME;
  attributes.sample_id_all = attributes.use_clockid = 1;
  attributes.clockid = CLOCK_MONOTONIC;
}

Result<UniqueFd> OpenEvent(const EventKind& event, const perf_event_attr& attributes, int cpu) {
  UniqueFd fd(static_cast<int>(syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC)));
  if (fd) return fd;
  if (errno == EACCES || errno == EPERM) {
    return Fail(
        "the kernel does not let this process open perf events; run it as root (with kernel.perf_event_paranoid at 3 "
        "it needs CAP_SYS_ADMIN, and otherwise CAP_PERFMON)");
  }
  if (event.IsHardware() && (errno == ENOENT || errno == EOPNOTSUPP)) {
    return Fail(
        "the event {} is unavailable: this machine has no hardware counter (PMU) for it, as is usual in a virtual "
        "machine; use a software event such as page-faults",
        event.name);
  }
  return FailErrno(fmt::format("opening the event {} on CPU {}", event.name, cpu));
}

Result<> EnableEvent(const UniqueFd& event, const bpf_program* program) {
  if (program != nullptr && ioctl(event.get(), PERF_EVENT_IOC_SET_BPF, bpf_program__fd(program)) != 0) {
    return FailErrno("attaching a BPF program to a perf event");
  }
  if (ioctl(event.get(), PERF_EVENT_IOC_ENABLE, 0) != 0) return FailErrno("enabling a perf event");
  return {};
}

}  // namespace

Result<SideBandBuffer> WatchOwnProgramLoads() {
  perf_event_attr attributes{.type = PERF_TYPE_SOFTWARE, .size = sizeof attributes, .config = PERF_COUNT_SW_DUMMY};
  AskForKernelCode(attributes);
  const UniqueFd event(static_cast<int>(syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC)));
  if (!event) return FailErrno("opening a perf event");
  return SideBandBuffer::Map(event.get());  // the mapping keeps the event open
}

Result<CpuEvents> CpuEvents::Open(const SamplerOptions& options, const BpfObject& program, int epoll) {
  PROFD_TRY(CheckSamplerOptions(options));
  CpuEvents events(program, epoll);
  events.event_ = *FindEventKind(options.event);
  for (const std::string& counter : options.counters) events.counters_.push_back(*FindEventKind(counter));
  events.frequency_ = options.frequency;
  events.period_ = Duration(std::nano::den / options.frequency);
  events.nmi_wanted_ = options.nmi && arch::kWhyNoNmi.empty() && events.event_.IsClock();
  for (int cpu = 0; cpu < libbpf_num_possible_cpus(); ++cpu) PROFD_TRY(events.OpenCpu(cpu));
  if (events.cpus_.empty()) return Fail("no CPU accepts the event {}", options.event);
  if (!events.event_.IsClock()) return events;
  PROFD_TRY(events.SetFrequency(options.frequency));
  if (options.scope.from_exec) std::this_thread::sleep_for(events.schedule_.HeadStart(events.period_));
  return events;
}

Result<UniqueFd> CpuEvents::OpenSampling(int cpu) const {
  perf_event_attr attributes = AttributesOf(event_);
  if (event_.IsHardware()) {
    attributes.freq = 1;
    attributes.sample_freq = frequency_;
  } else {
    attributes.sample_period = event_.IsClock() ? period_.count() : 1;
  }
  attributes.mmap = attributes.mmap2 = attributes.comm = attributes.comm_exec = attributes.task = 1;
  AskForKernelCode(attributes);
  attributes.watermark = 1;
  attributes.wakeup_watermark = kSideBandSize / 4;
  return OpenEvent(event_, attributes, cpu);
}

UniqueFd CpuEvents::OpenNmi(int cpu) const {
  const EventKind cycles = *FindEventKind("cycles");
  perf_event_attr attributes = AttributesOf(cycles);
  attributes.sample_period = kNmiPeriodCycles;
  attributes.exclude_user = 1;
  auto event = OpenEvent(cycles, attributes, cpu);
  return event && EnableEvent(*event, (*program_)->progs.on_nmi) ? std::move(*event) : UniqueFd();
}

Result<UniqueFd> CpuEvents::OpenCounter(int cpu, size_t counter) const {
  perf_event_attr attributes = AttributesOf(counters_[counter]);
  attributes.pinned = (*program_)->rodata->settings.counters_pinned;
  auto event = OpenEvent(counters_[counter], attributes, cpu);
  PROFD_TRY(event);
  PROFD_TRY(EnableEvent(*event, nullptr));
  const uint32_t slot = cpu * counters_.size() + counter;
  const int fd = event->get();
  if (bpf_map_update_elem(bpf_map__fd((*program_)->maps.counter_events), &slot, &fd, BPF_ANY) != 0) {
    return FailErrno("handing a counter to BPF");
  }
  return event;
}

void CpuEvents::Unmap::operator()(void* pages) const { munmap(pages, 2 * static_cast<size_t>(getpagesize())); }

// See bpf/wait_stack.bpf.h. Mapped read-only, the buffer overwrites itself and is never full.
Result<CpuEvents::Doorbell> CpuEvents::OpenDoorbell(int cpu) const {
  if (!(*program_)->rodata->settings.has_doorbell) return Doorbell();
  const EventKind output{.name = "bpf-output", .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_BPF_OUTPUT};
  perf_event_attr attributes = AttributesOf(output);
  attributes.sample_period = attributes.wakeup_events = 1;
  attributes.sample_type = PERF_SAMPLE_RAW;
  auto event = OpenEvent(output, attributes, cpu);
  PROFD_TRY(event);
  const int fd = event->get();
  void* pages = mmap(nullptr, 2 * static_cast<size_t>(getpagesize()), PROT_READ, MAP_SHARED, fd, 0);
  if (pages == MAP_FAILED) return FailErrno("mapping a perf buffer (is kernel.perf_event_mlock_kb used up?)");
  Doorbell doorbell(pages);  // the mapping keeps the event open
  PROFD_TRY(EnableEvent(*event, nullptr));
  if (bpf_map_update_elem(bpf_map__fd((*program_)->maps.doorbells), &cpu, &fd, BPF_ANY) != 0) {
    return FailErrno("handing a perf event to BPF");
  }
  return doorbell;
}

Result<> CpuEvents::OpenCpu(int cpu) {
  auto sampling = OpenSampling(cpu);
  if (!sampling && sampling.error().code == ENODEV) return {};  // offline
  PROFD_TRY(sampling);
  auto side_band = SideBandBuffer::Map(sampling->get());
  PROFD_TRY(side_band);
  auto doorbell = OpenDoorbell(cpu);
  PROFD_TRY(doorbell);
  Cpu events{std::move(*sampling), std::move(*side_band), std::move(*doorbell),
             nmi_wanted_ ? OpenNmi(cpu) : UniqueFd()};
  for (size_t counter = 0; counter < counters_.size(); ++counter) {
    auto event = OpenCounter(cpu, counter);
    PROFD_TRY(event);
    events.counters.push_back(std::move(*event));
  }
  // Edge-triggered, because the event of an offline CPU can stay ready for good.
  epoll_event readable{.events = EPOLLIN | EPOLLET};
  if (epoll_ctl(epoll_, EPOLL_CTL_ADD, events.sampling.get(), &readable) != 0) return FailErrno("epoll_ctl");
  PROFD_TRY(EnableEvent(events.sampling, (*program_)->progs.on_sample));
  cpus_.insert_or_assign(cpu, std::move(events));
  return {};
}

Result<> CpuEvents::Reopen(int cpu) {
  cpus_.erase(cpu);
  return OpenCpu(cpu);
}

Result<> CpuEvents::SetFrequency(int frequency) {
  if (!event_.IsClock()) return Fail("the rate can be changed only while sampling CPU time");
  frequency_ = frequency;
  const Stretch stretch = schedule_.Next(frequency);
  period_ = stretch.period;
  stretch_ends_ = MonoNow() + stretch.length;
  // While the CPUs differ, a sample of the faster must not get the weight of the slower.
  __u64& weight = (*program_)->bss->control.timer_weight;
  weight = std::min<__u64>(weight, stretch.weight.count());
  // Setting the period also starts it afresh.
  const uint64_t period = period_.count();
  for (const auto& [cpu, events] : cpus_) {
    if (ioctl(events.sampling.get(), PERF_EVENT_IOC_PERIOD, &period) != 0) return FailErrno("changing the rate");
  }
  weight = stretch.weight.count();
  return {};
}

MonoTime CpuEvents::KeepOutOfStep() {
  if (MonoNow() < stretch_ends_) return stretch_ends_;
  if (const Result<> set = SetFrequency(frequency_); !set) WriteLog(LogLevel::kError, set.error().message);
  return stretch_ends_;
}

void CpuEvents::Disable() {
  for (const auto& [cpu, events] : cpus_) ioctl(events.sampling.get(), PERF_EVENT_IOC_DISABLE, 0);
}

void CpuEvents::ReadSideBand(MonoTime until, SideBandBatch& batch) {
  for (auto& [cpu, events] : cpus_) events.side_band.Read(until, batch);
}

Feature CpuEvents::NmiFeature() const {
  const bool used = std::ranges::any_of(cpus_, [](const auto& entry) { return static_cast<bool>(entry.second.nmi); });
  std::string why_not = nmi_wanted_ ? "this machine has no PMU, so each handler is timed as a whole" : "turned off";
  if (!arch::kWhyNoNmi.empty()) why_not = arch::kWhyNoNmi;
  return {"stacks inside interrupt handlers", used, used ? "sampled by NMI" : why_not};
}

}  // namespace profd::sampler
