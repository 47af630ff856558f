#include "daemon/sampler/memory_hooks.h"

#include <unistd.h>

#include <algorithm>

#include "daemon/budget/memory_budget.h"
#include "daemon/sampler/host_check.h"
#include "daemon/sampler/libbpf_options.h"
#include "daemon/sampler/skeleton.h"
#include "profd/abi/memory.h"

namespace profd::sampler {
namespace {

constexpr std::string_view kMovedPagesFeature = "owners of moved pages";
constexpr std::string_view kMovedPagesLoss = "pages that compaction or NUMA balancing moves become [not sampled]";
constexpr const char* kTurnedOff = "turned off in the configuration";
constexpr const char* kPageMover = "folio_migrate_flags";
constexpr size_t kFinestStride = 512 * kKiB;
constexpr size_t kLeastResident = kMiB;
constexpr size_t kBytesPerClaim = 40;  // in the table and in the daemon

// Empty if nothing does.
std::string WhatPreventsStacks(const collector_bpf& skeleton, const SamplerOptions& options, const KernelTypes& types) {
  if (!options.memory || !options.memory_stacks) return kTurnedOff;
  if (skeleton.rodata->settings.user_reads_safe == 0) return "they need user stacks";
  const bool is_usual = types.SizeOf("page") == 1U << kAbiPageStructShift;
  return is_usual ? "" : "this kernel's struct page has an unusual size";
}

// The table has room for all of the machine's memory, and half as much again so that few buckets fill.
// Returns the bytes that a claim stands for.
size_t SizeClaims(collector_bpf& skeleton, size_t memory_limit) {
  const auto page = static_cast<size_t>(getpagesize());
  const size_t machine = page * sysconf(_SC_PHYS_PAGES);
  const size_t room = memory_limit == 0 ? SIZE_MAX : budget::MemoryBudget(memory_limit).For(budget::Use::kPageOwners);
  size_t stride = kFinestStride;
  while (machine / stride * kBytesPerClaim > room) stride *= 2;
  skeleton.rodata->claim_stride = stride / page;
  skeleton.rodata->least_resident = kLeastResident / page;
  skeleton.rodata->claim_buckets = machine / stride * 3 / 2 / kAbiClaimsPerBucket + 1;
  return stride;
}

}  // namespace

std::vector<Feature> ChooseMemoryHooks(collector_bpf& skeleton, const SamplerOptions& options, size_t memory_limit,
                                       const kernel::KernelStacks& kernel, const KernelTypes& types) {
  const auto& programs = skeleton.progs;
  const std::string obstacle = WhatPreventsStacks(skeleton, options, types);
  const bool stacks = obstacle.empty();
  const bool moves = stacks && HasKprobes() && !kernel.Find(kPageMover).name.empty();
  skeleton.rodata->memory_totals = options.memory ? 1 : 0;
  const size_t stride = stacks ? SizeClaims(skeleton, memory_limit) : 0;
  bpf_map__set_max_entries(skeleton.maps.claims, skeleton.rodata->claim_buckets);
  bpf_map__set_max_entries(skeleton.maps.claimed_slots, skeleton.rodata->claim_buckets * kAbiClaimsPerBucket / 64 + 1);
  for (bpf_program* program :
       {programs.on_page_alloc, programs.on_page_free, programs.take_memory_stack, programs.take_census}) {
    bpf_program__set_autoload(program, stacks);
  }
  bpf_program__set_autoload(programs.on_page_move, moves);
  for (bpf_program* program : {programs.on_signal, programs.on_oom_kill})
    bpf_program__set_autoload(program, options.memory);

  std::vector<Feature> features = {{std::string(kMemoryFeature), options.memory,
                                    options.memory ? "each process's total, and OOM kills" : kTurnedOff}};
  if (options.memory) {
    features.push_back({"stacks of memory", stacks,
                        stacks ? fmt::format("one for each {} KiB taken", stride / kKiB)
                               : obstacle + "; all memory is [not sampled]"});
  }
  if (stacks) {
    features.push_back({std::string(kMovedPagesFeature), moves,
                        moves ? "kprobe" : fmt::format("this needs kprobes; {}", kMovedPagesLoss)});
  }
  return features;
}

Result<> AttachMemoryHooks(collector_bpf& skeleton, std::vector<Feature>& features) {
  if (!bpf_program__autoload(skeleton.progs.take_memory_stack)) return {};
  const uint32_t zero = 0;
  const int taker = bpf_program__fd(skeleton.progs.take_memory_stack);
  if (bpf_map_update_elem(bpf_map__fd(skeleton.maps.memory_stack_taker), &zero, &taker, BPF_ANY) != 0) {
    return FailErrno("linking the BPF programs for memory");
  }
  if (!bpf_program__autoload(skeleton.progs.on_page_move)) return {};
  skeleton.links.on_page_move = bpf_program__attach_kprobe(skeleton.progs.on_page_move, false, kPageMover);
  if (skeleton.links.on_page_move != nullptr) return {};
  const std::string problem = FailErrno(std::string("the kprobe on ") + kPageMover).value().message;
  Feature& feature = *std::ranges::find(features, kMovedPagesFeature, &Feature::name);
  feature = {feature.name, false, fmt::format("{}; {}", problem, kMovedPagesLoss)};
  return {};
}

std::vector<AbiPageTraffic> ReadPageTraffic(const collector_bpf& skeleton) {
  std::vector<AbiPageTraffic> cpus(libbpf_num_possible_cpus());
  const uint32_t zero = 0;
  bpf_map_lookup_elem(bpf_map__fd(skeleton.maps.page_traffic), &zero, cpus.data());
  return cpus;
}

Result<> HookAllocations(collector_bpf& skeleton, bool hooked) {
  bpf_link*& link = skeleton.links.on_page_alloc;
  bpf_link__destroy(link);
  link = hooked ? bpf_program__attach(skeleton.progs.on_page_alloc) : nullptr;
  if (hooked && link == nullptr) return FailErrno("hooking the page allocator");
  return {};
}

void TakeCensus(const bpf_program* program) {
  bpf_test_run_opts run;
  ClearOptions(run);
  if (bpf_program__autoload(program)) bpf_prog_test_run_opts(bpf_program__fd(program), &run);
}

}  // namespace profd::sampler
