#include "daemon/func/probe_tables.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <probes.skel.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <thread>

#include "daemon/arch/arch.h"

namespace profd::func {
namespace {

Result<ProbeObject> OpenProbeObject() {
  ProbeObject object(probes_bpf__open());
  if (!object) return FailErrno("opening the BPF programs");
  bpf_program* program = nullptr;
  bpf_object__for_each_program(program, object->obj) bpf_program__set_autoload(program, false);
  return object;
}

// For a struct of 64-bit counters.
template <typename T>
T SumOverCpus(const bpf_map* map, uint32_t key) {
  using Words = std::array<uint64_t, sizeof(T) / sizeof(uint64_t)>;
  std::vector<Words> values(libbpf_num_possible_cpus());
  bpf_map_lookup_elem(bpf_map__fd(map), &key, values.data());
  Words sum{};
  for (const Words& value : values) std::ranges::transform(sum, value, sum.begin(), std::plus());
  return std::bit_cast<T>(sum);
}

}  // namespace

void ProbeDeleter::operator()(bpf_link* link) const { bpf_link__destroy(link); }
void ProbeDeleter::operator()(probes_bpf* object) const { probes_bpf__destroy(object); }

void DetachAll(std::vector<ProbeLink> links) {
  std::vector<std::jthread> threads;
  threads.reserve(links.size());
  for (ProbeLink& link : links) threads.emplace_back([&link] { link.reset(); });
}

Result<ProbeTables> ProbeTables::Load(ProbeKind kind) {
  if (getenv("PROFD_BPF_LOG") == nullptr) libbpf_set_print(nullptr);
  if (access("/sys/kernel/btf/vmlinux", R_OK) != 0) {
    return Fail("this kernel has no BTF: it was built without CONFIG_DEBUG_INFO_BTF");
  }
  auto object = OpenProbeObject();
  PROFD_TRY(object);
  const auto& programs = (*object)->progs;
  for (auto* one : {programs.user_probe, programs.sample}) bpf_program__set_autoload(one, kind == ProbeKind::kUprobe);
  for (auto* one : {programs.kprobe_entry, programs.kprobe_exit}) {
    bpf_program__set_autoload(one, kind == ProbeKind::kKprobe);
  }
  const int error = -probes_bpf__load(object->get());
  if (error == EPERM) return Fail("attaching probes needs root: run this with sudo");
  if (error != 0) return FailErrno("loading the BPF programs (`sudo PROFD_BPF_LOG=1 ...` shows why)", error);
  return ProbeTables(std::move(*object));
}

bpf_program* ProbeTables::user_probe() const { return object_->progs.user_probe; }

Result<> ProbeTables::PassOn(AbiCallEdge edge, const bpf_program* observer) const {
  const uint32_t key = edge;
  const int program = bpf_program__fd(observer);
  if (bpf_map_update_elem(bpf_map__fd(object_->maps.observers), &key, &program, BPF_ANY) == 0) return {};
  return FailErrno("joining the probes to the collector");
}

Result<ProbeObject> ProbeTables::LoadTrampolines(const std::string& function) const {
  auto copy = OpenProbeObject();
  PROFD_TRY(copy);
  bpf_map* map = nullptr;
  bpf_object__for_each_map(map, (*copy)->obj) {
    const int shared = bpf_object__find_map_fd_by_name(object_->obj, bpf_map__name(map));
    if (!bpf_map__is_internal(map) && bpf_map__reuse_fd(map, shared) != 0) return FailErrno("sharing a BPF map");
  }
  for (auto* program : {(*copy)->progs.trampoline_entry, (*copy)->progs.trampoline_exit}) {
    bpf_program__set_autoload(program, true);
    if (bpf_program__set_attach_target(program, 0, function.c_str()) != 0) return Fail("fentry: not in the BTF");
  }
  if (const int error = probes_bpf__load(copy->get()); error != 0) return FailErrno("fentry", -error);
  return copy;
}

void ProbeTables::WriteSite(uint32_t site) const {
  bpf_map_update_elem(bpf_map__fd(object_->maps.sites), &site, &sites_[site], BPF_ANY);
}

Result<uint32_t> ProbeTables::AddSite(uint32_t function, uint32_t roles, Duration cost) {
  const auto same = std::ranges::find_if(sites_, [&](const ProbeSite& site) {
    return site.function == function && site.roles == roles && Duration(site.cost_ns) == cost;
  });
  // A return address needs its own time of attachment.
  if (same != sites_.end() && (roles & kProbeAfterCall) == 0) return same - sites_.begin();
  if (sites_.size() == kProbeMaxSites) return Fail("some probes were left out, as there is room for {}", sites_.size());
  sites_.push_back({UINT64_MAX, function, roles, static_cast<uint64_t>(cost.count())});
  WriteSite(sites_.size() - 1);
  return sites_.size() - 1;
}

void ProbeTables::SetSiteAttached(uint32_t site) {
  sites_[site].attached_ns = MonoNow().time_since_epoch().count();
  WriteSite(site);
}

void ProbeTables::AddShadow(uint64_t address, uint32_t shadow) {
  const int map = bpf_map__fd(object_->maps.shadows);
  uint32_t value = 0;
  bpf_map_lookup_elem(map, &address, &value);
  value |= shadow;
  bpf_map_update_elem(map, &address, &value, BPF_ANY);
}

void ProbeTables::AddShadows(uint64_t address, const elf::ProbePoint& point) {
  for (const uint64_t trap : {address, address + arch::kPastBreakpoint}) AddShadow(trap, kProbeShadowTrap);
  for (const uint64_t resume : point.resumes_at) {
    AddShadow(address + resume - point.file_offset, point.resumes_in_loop ? kProbeShadowDoubtful : kProbeShadowResume);
  }
}

void ProbeTables::WriteControl() const {
  const uint32_t key = 0;
  bpf_map_update_elem(bpf_map__fd(object_->maps.control), &key, &control, BPF_ANY);
}

void ProbeTables::WhileCounting(uint64_t sampled_slots, const std::function<void()>& run) {
  const ProbeControl before = control;
  if (control.since_ns == 0) control.since_ns = MonoNow().time_since_epoch().count();
  control.sampled_functions |= sampled_slots;
  WriteControl();
  run();
  control = before;
  WriteControl();
}

ProbeCounts ProbeTables::Counts(uint32_t function) const {
  return SumOverCpus<ProbeCounts>(object_->maps.counts, function);
}

ProbeHistogram ProbeTables::Histogram(uint32_t function) const {
  return SumOverCpus<ProbeHistogram>(object_->maps.histograms, function);
}

std::vector<std::pair<ProbeCaller, int64_t>> ProbeTables::Callers() const {
  const int map = bpf_map__fd(object_->maps.callers);
  std::vector<std::pair<ProbeCaller, int64_t>> callers;
  ProbeCaller key{};
  for (const ProbeCaller* previous = nullptr; bpf_map_get_next_key(map, previous, &key) == 0; previous = &key) {
    int64_t calls = 0;
    bpf_map_lookup_elem(map, &key, &calls);
    if (key.function < kProbeMaxFunctions) callers.emplace_back(key, calls);
  }
  std::ranges::sort(callers, std::greater(), &std::pair<ProbeCaller, int64_t>::second);
  return callers;
}

int64_t MissedHits(const bpf_program* program) {
  bpf_prog_info info{};
  uint32_t size = sizeof info;
  bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size);
  return static_cast<int64_t>(info.recursion_misses);
}

}  // namespace profd::func
