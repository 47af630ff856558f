#include "daemon/sampler/bpf_object.h"

#include <array>
#include <bit>
#include <cstdio>
#include <cstdlib>

#include "daemon/sampler/host_check.h"
#include "daemon/sampler/memory_hooks.h"
#include "daemon/sampler/settings.h"
#include "daemon/sampler/skeleton.h"

namespace profd::sampler {
namespace {

constexpr std::string_view kWaitStacksFeature = "stacks of finished waits";

int PrintIfAsked(libbpf_print_level level, const char* format, va_list arguments) {
  static const bool kAsked = std::getenv("PROFD_BPF_LOG") != nullptr;
  return kAsked && level != LIBBPF_DEBUG ? std::vfprintf(stderr, format, arguments) : 0;
}

Failure LoadFailure(int code) {
  if (code == EPERM) {
    return Fail(
        "no permission to load BPF programs, which needs root (CAP_SYS_ADMIN); run this with sudo or, in a container, "
        "make the container privileged");
  }
  if (const Result<> age = CheckKernelAge(); !age) return Failure(age.error());
  return Fail("{}; to see why, run it again as `sudo PROFD_BPF_LOG=1 ...`",
              FailErrno("the kernel refused the BPF programs", code).value().message);
}

void SizeMaps(collector_bpf& skeleton, const SamplerOptions& options) {
  const uint32_t cpus = libbpf_num_possible_cpus();
  // An LRU map lends each CPU entries in batches of 128.
  const uint32_t recent = std::max(1024U, 256 * cpus);
  bpf_map__set_max_entries(skeleton.maps.ring, skeleton.rodata->settings.ring_size);
  // Up to twice the ring's memory, which is taken only while it is in use.
  const size_t totals_size = TotalsSize(skeleton.rodata->settings);
  bpf_map__set_value_size(skeleton.maps.spilled_totals, totals_size);
  bpf_map__set_max_entries(skeleton.maps.spilled_totals,
                           std::bit_floor(2 * skeleton.rodata->settings.ring_size / totals_size));
  bpf_map__set_max_entries(skeleton.maps.thread_slots, skeleton.rodata->settings.thread_slots);
  bpf_map__set_max_entries(skeleton.maps.known_cgroups, recent);
  bpf_map__set_max_entries(skeleton.maps.doorbells, cpus);
  bpf_map__set_max_entries(skeleton.maps.quota_stops, recent / 2);
  bpf_map__set_max_entries(skeleton.maps.items, 2 * recent);
  bpf_map__set_max_entries(skeleton.maps.handler_times, 256 + 128 * cpus);
  bpf_map__set_max_entries(skeleton.maps.scope_paths, options.scope.cgroups.size() + 1);
  bpf_map__set_max_entries(skeleton.maps.counter_events, cpus * options.counters.size() + 1);
  bpf_map__set_max_entries(skeleton.maps.allocations, options.heap ? kAbiMostAllocations : 1);
  bpf_map__set_max_entries(skeleton.maps.allocator_calls, options.heap ? kAbiMostAllocatorCalls + recent : 1);
  bpf_map__set_max_entries(skeleton.maps.site_backlogs, options.heap ? kAbiAllocationSites : 1);
}

// Null for a program that does not hand over.
const bpf_map* PlaceOfSuccessor(const collector_bpf& skeleton, const bpf_program* program) {
  return bpf_object__find_map_by_name(skeleton.obj, fmt::format("{}_successor", bpf_program__name(program)).c_str());
}

// But for the constants, and the two that only runtimes need in full.
Result<> ShareMaps(const collector_bpf& first, collector_bpf& second) {
  bpf_map* map = nullptr;
  bpf_object__for_each_map(map, second.obj) {
    const bool constant = (bpf_map__map_flags(map) & BPF_F_RDONLY_PROG) != 0;
    if (constant || map == second.maps.scratches || map == second.maps.sent_names) continue;
    const int error = bpf_map__reuse_fd(map, bpf_object__find_map_fd_by_name(first.obj, bpf_map__name(map)));
    if (error != 0) return FailErrno("sharing a BPF map", -error);
  }
  return {};
}

Result<> FillScope(const collector_bpf& skeleton, const Scope& scope) {
  for (const std::string& cgroup : scope.cgroups) {
    std::array<char, kAbiScopePathSize> key{};
    ScopePath(cgroup).copy(key.data(), key.size() - 1);
    const uint8_t present = 1;
    if (bpf_map_update_elem(bpf_map__fd(skeleton.maps.scope_paths), key.data(), &present, BPF_ANY) != 0) {
      return FailErrno("setting the scope");
    }
  }
  return {};
}

size_t MapBytes(const bpf_map* map) {
  constexpr std::string_view kField = "memlock:";
  const std::string info = ReadFile(fmt::format("/proc/self/fdinfo/{}", bpf_map__fd(map))).value_or("");
  const size_t at = info.find(kField);
  return at != std::string::npos ? std::strtoull(&info[at + kField.size()], nullptr, 10) : 0;
}

size_t MapBytes(const collector_bpf& skeleton) {
  size_t bytes = skeleton.rodata->settings.ring_size;  // older kernels report 0 for a ring
  bpf_map* map = nullptr;
  bpf_object__for_each_map(map, skeleton.obj) bytes += map == skeleton.maps.ring ? 0 : MapBytes(map);
  return bytes;
}

// Leaves programs out of the load when they are not wanted, or the kernel lacks a tracepoint of theirs.
class HookChooser {
 public:
  explicit HookChooser(const KernelTypes& types) : types_(types) {}

  // All of them or none.
  bool Use(bool wanted, std::initializer_list<bpf_program*> programs) const {
    const bool used = wanted && std::ranges::all_of(programs, [&](bpf_program* program) { return Exists(program); });
    for (bpf_program* program : programs) bpf_program__set_autoload(program, used);
    return used;
  }

 private:
  bool Exists(const bpf_program* program) const {
    const std::string_view section = bpf_program__section_name(program);
    return types_.HasTracepoint(section.substr(section.find('/') + 1));
  }

  const KernelTypes& types_;
};

}  // namespace

void BpfObject::Destroy::operator()(collector_bpf* skeleton) const { collector_bpf__destroy(skeleton); }

// The two objects have the same names, so one skeleton serves both.
Result<> BpfObject::Open(const AbiSettings& settings, bool with_runtimes) {
  skeleton_.reset(static_cast<collector_bpf*>(std::calloc(1, sizeof(collector_bpf))));
  if (!skeleton_ || collector_bpf__create_skeleton(skeleton_.get()) != 0) return LoadFailure(ENOMEM);
  bpf_object_skeleton& names = *skeleton_->skeleton;
  if (with_runtimes) names.data = with_runtimes_bpf__elf_bytes(&names.data_sz);
  if (const int error = bpf_object__open_skeleton(&names, nullptr)) return LoadFailure(-error);
  skeleton_->rodata->settings = settings;
  with_runtimes_ = with_runtimes;
  return {};
}

Result<BpfObject> BpfObject::Load(const SamplerOptions& options, const kernel::KernelStacks& kernel,
                                  size_t memory_limit) {
  PROFD_TRY(CheckHost());
  libbpf_set_print(PrintIfAsked);
  const KernelTypes types;
  auto settings = MakeSettings(options, kernel, types, memory_limit);
  PROFD_TRY(settings);
  Result<BpfObject> program = LoadWith(*settings, options, kernel, types, memory_limit);
  if (!program && !options.counters.empty()) {
    // Some builds of 6.12 lack the helper that reads a counter together with its times.
    settings->counters_pinned = 1;
    program = LoadWith(*settings, options, kernel, types, memory_limit);
  }
  if (program || !options.memory) return program;
  // The kernel's structures for memory change more often than any others, and must not cost the profile of time.
  SamplerOptions of_time = options;
  of_time.memory = false;
  Result<BpfObject> lesser = Load(of_time, kernel, memory_limit);
  if (lesser) std::ranges::find(lesser->features_, kMemoryFeature, &Feature::name)->detail = program.error().message;
  return lesser;
}

Result<BpfObject> BpfObject::LoadWith(const AbiSettings& settings, const SamplerOptions& options,
                                      const kernel::KernelStacks& kernel, const KernelTypes& types,
                                      size_t memory_limit) {
  BpfObject program;
  PROFD_TRY(program.Open(settings, options.runtimes_at_start));
  SizeMaps(*program.skeleton_, options);
  program.ChooseHooks(options, kernel, types, memory_limit);
  if (const int error = collector_bpf__load(program.skeleton_.get())) return LoadFailure(-error);
  PROFD_TRY(FillScope(*program.skeleton_, options.scope));
  program.accounts_interrupt_time_ = !kernel.Find("irqtime_account_irq").name.empty();
  program.map_bytes_ = MapBytes(*program.skeleton_);
  return program;
}

Result<BpfObject> BpfObject::LoadSuccessors() const {
  BpfObject next;
  PROFD_TRY(next.Open(skeleton_->rodata->settings, /*with_runtimes=*/true));
  PROFD_TRY(ShareMaps(*skeleton_, *next.skeleton_));
  bpf_program* program = nullptr;
  bpf_object__for_each_program(program, next->obj) {
    const bpf_program* before = bpf_object__find_program_by_name(skeleton_->obj, bpf_program__name(program));
    // A program that sleeps cannot hand over, so the sweep is started by a new link.
    const bool takes_stacks = program == next->progs.sweep_stacks || PlaceOfSuccessor(*skeleton_, program) != nullptr;
    bpf_program__set_autoload(program, takes_stacks && bpf_program__autoload(before));
  }
  if (const int error = collector_bpf__load(next.skeleton_.get())) return LoadFailure(-error);
  bpf_object__for_each_program(program, next->obj) {
    if (!bpf_program__autoload(program)) continue;
    const uint32_t slot = 0;
    const int fd = bpf_program__fd(program);
    const bpf_map* place = PlaceOfSuccessor(*skeleton_, program);
    if (place == nullptr) next->links.sweep_stacks = bpf_program__attach(program);
    if (place == nullptr ? next->links.sweep_stacks == nullptr
                         : bpf_map_update_elem(bpf_map__fd(place), &slot, &fd, BPF_ANY) != 0) {
      return FailErrno(fmt::format("replacing the BPF program {}", bpf_program__name(program)));
    }
  }
  next.map_bytes_ = MapBytes(next->maps.scratches) + MapBytes(next->maps.sent_names);
  return next;
}

void BpfObject::ChooseHooks(const SamplerOptions& options, const kernel::KernelStacks& kernel, const KernelTypes& types,
                            size_t memory_limit) {
  const auto& programs = skeleton_->progs;
  const AbiSettings& settings = skeleton_->rodata->settings;
  const HookChooser hooks(types);
  const auto report = [&](std::string_view name, bool available, std::string_view how, std::string_view why_not) {
    features_.push_back({std::string(name), available, std::string(available ? how : why_not)});
  };

  report("user stacks", settings.user_reads_safe, "copied in BPF and unwound in the daemon",
         "this kernel can deadlock when BPF reads user memory; upgrade to 6.1.36, 6.3.10 or newer");

  const bool doorbell = hooks.Use(settings.has_doorbell, {programs.on_doorbell});
  const bool tracepoint = hooks.Use(options.off_cpu_stacks && !doorbell, {programs.on_resume});
  if (options.off_cpu_stacks && !doorbell && !tracepoint) resume_probe_ = kernel.Find("finish_task_switch").name;
  if (!HasKprobes()) resume_probe_.clear();
  bpf_program__set_autoload(programs.on_resume_probe, !resume_probe_.empty());
  bpf_program__set_autoload(programs.sweep_stacks, options.off_cpu_stacks);
  const char* after_every_switch = tracepoint ? "sched_exit_tp" : "kprobe";
  report(kWaitStacksFeature, doorbell || tracepoint || !resume_probe_.empty(),
         doorbell ? "an interrupt after each chosen wait" : after_every_switch,
         options.off_cpu_stacks ? "this needs Linux 6.16 or kprobes; only waits that span a window's edge have stacks"
                                : "turned off in the configuration");

  const bool work = hooks.Use(true, {programs.on_queue_work, programs.on_work_start, programs.on_work_end});
  hooks.Use(work, {programs.on_block_request});
  hooks.Use(true, {programs.on_queue_kthread_work, programs.on_kthread_work_start, programs.on_kthread_work_end});
  report("cause of kernel work", work, "workqueue tracepoints", "the kernel has no workqueue tracepoints");
  report("cause of delayed work", hooks.Use(settings.delayed_work_timer != 0, {programs.on_timer_start}),
         "timer_start tracepoint",
         "this needs the kernel's addresses; set kernel.kptr_restrict to 1, and start profd again");

  hooks.Use(settings.softirq_hooks, {programs.on_softirq_entry, programs.on_softirq_exit});
  report("hard-interrupt time",
         hooks.Use(settings.samples_time && settings.slow_call == 0,
                   {programs.on_handler_entry, programs.on_handler_exit}),
         "device handlers are timed", "measured only while sampling time, on a kernel with the irq tracepoints");

  hooks.Use(options.off_cpu_stacks, {programs.on_quota_timer});
  for (auto* one : {programs.on_call_begin, programs.on_call_jump, programs.on_call_end})
    bpf_program__set_autoload(one, settings.slow_call != 0);
  for (auto* one : {programs.on_allocator, programs.on_heap_exec}) bpf_program__set_autoload(one, options.heap);
  hooks.Use(true, {programs.on_cgroup_move});
  hooks.Use(true, {programs.on_module_load, programs.on_module_free});
  hooks.Use(true, {programs.on_cpu_change});
  std::ranges::move(ChooseMemoryHooks(*skeleton_, options, memory_limit, kernel, types), std::back_inserter(features_));
  if (hooks.Use(!options.counters.empty(), {programs.on_timer_for_counters})) {
    report("multiplexed counters", settings.counters_pinned == 0, "scaled by their time on the PMU",
           "this kernel lacks bpf_perf_event_read_value, so only those that fit on the PMU at once are counted");
  }
}

Result<> BpfObject::AttachHooks() {
  PROFD_TRY(AttachMemoryHooks(*skeleton_, features_));
  if (const int error = collector_bpf__attach(skeleton_.get())) return FailErrno("attaching the BPF programs", -error);
  if (!resume_probe_.empty()) AttachResumeProbe();
  return {};
}

void BpfObject::AttachResumeProbe() {
  bpf_link*& link = skeleton_->links.on_resume_probe;
  link = bpf_program__attach_kprobe(skeleton_->progs.on_resume_probe, false, resume_probe_.c_str());
  if (link != nullptr) return;
  const std::string problem = FailErrno("the kprobe on " + resume_probe_).value().message;
  Feature& feature = *std::ranges::find(features_, kWaitStacksFeature, &Feature::name);
  feature.available = false;
  feature.detail = problem + "; only waits that span a window's edge have stacks";
}

}  // namespace profd::sampler
