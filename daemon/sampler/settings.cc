#include "daemon/sampler/settings.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <ctime>
#include <filesystem>

#include "daemon/arch/arch.h"
#include "daemon/budget/memory_budget.h"
#include "daemon/sampler/event_kind.h"
#include "daemon/sampler/host_check.h"
#include "profd/base/cgroup_mount.h"
#include "profd/base/file.h"

namespace profd::sampler {
namespace {

// Room for half a second of typical stacks, and for at least a few of the largest.
size_t RingSize(const SamplerOptions& options, size_t memory_limit) {
  constexpr size_t kTypicalRecord = 12 * kKiB;
  const size_t per_second = OnlineCpus() * options.frequency + 2 * WaitStacksPerSecond(options);
  const size_t wanted = std::bit_ceil(std::max(per_second * kTypicalRecord / 2, 4 * kMiB));
  const size_t allowed =
      memory_limit == 0 ? wanted : std::bit_floor(budget::MemoryBudget(memory_limit).For(budget::Use::kRing));
  return std::max(std::min(wanted, allowed), std::bit_ceil(8 * options.max_stack_size));
}

Duration SchedulerTick() {
  timespec resolution{};
  clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
  return Duration(resolution.tv_nsec);
}

// A paravirtual Xen guest has the tracepoint, and takes the interrupt by another way.
bool InterruptsItselfAtOnce(const KernelTypes& types) {
  return types.HasTracepoint("irq_work_entry") && ReadFile("/sys/hypervisor/guest_type").value_or("") != "PV\n";
}

AbiScopeKind ScopeKindOf(const Scope& scope) {
  if (scope.pid != 0) return kAbiScopeProcess;
  return scope.cgroups.empty() ? kAbiScopeMachine : kAbiScopeCgroups;
}

AbiRange TextBetween(const kernel::KernelStacks& kernel, std::string_view first, std::string_view end) {
  constexpr uint64_t kShortEntry = 128;  // for one with no `end`
  const uint64_t start = kernel.Find(first).address;
  const uint64_t stop = end.empty() ? start + kShortEntry : kernel.Find(end).address;
  return start != 0 && stop > start ? AbiRange{start, stop - start} : AbiRange{};
}

}  // namespace

int OnlineCpus() { return static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN)); }

int WaitStacksPerSecond(const SamplerOptions& options, int cpus) {
  if (options.off_cpu_stacks_per_second > 0) return options.off_cpu_stacks_per_second;
  return std::clamp(25 * cpus, 100, 2000);
}

size_t TotalsSize(const AbiSettings& settings) {
  return offsetof(AbiTotals, counters) + (settings.counter_count * sizeof(AbiCounter));
}

std::string ScopePath(std::string_view cgroup) {
  std::string path = (std::filesystem::path(cgroup) / "").lexically_normal();
  if (const auto mount = CgroupMountPoint(); mount && path.starts_with(*mount + "/")) path.erase(0, mount->size());
  path.pop_back();
  return path;
}

Result<AbiSettings> MakeSettings(const SamplerOptions& options, const kernel::KernelStacks& kernel,
                                 const KernelTypes& types, size_t memory_limit) {
  struct stat pid_namespace{};
  if (stat("/proc/self/ns/pid", &pid_namespace) != 0) return FailErrno("/proc/self/ns/pid (is /proc mounted?)");
  const auto event = FindEventKind(options.event);
  PROFD_TRY(event);
  const bool every_occurrence = !event->IsClock() && !event->IsHardware();
  const bool real_time = !kernel.Find("rt_spin_lock").name.empty();
  const std::optional<int64_t> queue_to_count = types.QueueToPreemptCount();
  const bool has_names = kernel.Find("_stext").address != 0;
  AbiSettings settings{
      .pid_namespace = pid_namespace.st_ino,
      .root_cgroup = CgroupId("/").value_or(0),
      .ring_size = RingSize(options, memory_limit),
      .max_stack_size = options.max_stack_size,
      .certain_wait = static_cast<uint64_t>(options.certain_wait.count()),
      .tick = static_cast<uint64_t>(SchedulerTick().count()),
      .scheduler_text_start = kernel.Find("__sched_text_start").address,
      .scheduler_text_end = kernel.Find("__sched_text_end").address,
      .delayed_work_timer = kernel.Find("delayed_work_timer_fn").address,
      .writeback_work = kernel.Find("wb_workfn").address,
      .event_interval = every_occurrence ? std::nano::den / static_cast<uint64_t>(options.frequency) : 0,
      .slow_call = static_cast<uint64_t>(options.slow_call.count()),
      .queue_to_count = queue_to_count.value_or(0),
      .thread_slots = std::bit_ceil(std::clamp(256U * OnlineCpus(), 2048U, 32768U)),
      .scope_kind = ScopeKindOf(options.scope),
      .scope_pid = options.scope.pid,
      .counter_count = static_cast<uint32_t>(options.counters.size()),
      .scope_from_exec = options.scope.from_exec,
      .scope_kernel_threads = options.scope.kernel_threads,
      .wait_stacks = options.off_cpu_stacks,
      .has_doorbell = options.off_cpu_stacks && !real_time && InterruptsItselfAtOnce(types),
      .softirq_hooks = real_time || !queue_to_count || !has_names,
      .user_reads_safe = UserReadsAreSafe(kernel),
      .samples_time = event->IsClock(),
  };
  std::ranges::transform(arch::kInterruptEntryText, settings.interrupt_entries,
                         [&](const auto& names) { return TextBetween(kernel, names[0], names[1]); });
  return settings;
}

}  // namespace profd::sampler
