#include "daemon/sampler/kernel_counts.h"

#include <atomic>
#include <cstring>

#include "daemon/sampler/bpf_object.h"
#include "daemon/sampler/record_sink.h"
#include "daemon/sampler/skeleton.h"

namespace profd::sampler {
namespace {

Histogram ReadRunQueueDelay(const BpfObject& program) {
  Histogram delay{.counts = std::vector<int64_t>(kAbiDelayBounds + 1)};
  for (const int64_t bound : PROFD_DELAY_BOUNDS_NS) delay.upper_bounds.emplace_back(bound);
  std::vector<AbiCpu> cpus(libbpf_num_possible_cpus());
  const uint32_t zero = 0;
  bpf_map_lookup_elem(bpf_map__fd(program->maps.cpus), &zero, cpus.data());
  for (const AbiCpu& cpu : cpus) {
    delay.sum += Duration(cpu.delay_sum);
    for (size_t bucket = 0; bucket < delay.counts.size(); ++bucket) delay.counts[bucket] += cpu.delay_counts[bucket];
  }
  return delay;
}

std::vector<HandlerTime> ReadHandlerTimes(const BpfObject& program) {
  constexpr Duration kKeepQuietHandlers = std::chrono::minutes(1);
  const int map = bpf_map__fd(program->maps.handler_times);
  std::vector<HandlerTime> handlers;
  std::vector<AbiHandlerKey> quiet;
  AbiHandlerKey key{};
  for (const void* previous = nullptr; bpf_map_get_next_key(map, previous, &key) == 0; previous = &key) {
    AbiHandlerTime time{};
    if (bpf_map_lookup_elem(map, &key, &time) != 0) continue;
    handlers.push_back({key.handler, static_cast<int32_t>(key.irq), static_cast<int32_t>(key.cpu),
                        std::string(time.name, strnlen(time.name, sizeof(time.name))), Duration(time.total),
                        KernelTime(time.first_run)});
    if (KernelTime(time.last_run) + kKeepQuietHandlers < MonoNow()) quiet.push_back(key);
  }
  for (const AbiHandlerKey& one : quiet) bpf_map_delete_elem(map, &one);
  return handlers;
}

}  // namespace

KernelCounts ReadKernelCounts(const BpfObject& program) {
  AbiCounts& shared = program->bss->counts;
  const auto read = [](__u64& count) { return static_cast<int64_t>(std::atomic_ref(count).load()); };
#define PROFD_NAMED_COUNT(name, text) {text, read(shared.lost[name])},
  return {.samples_sent = read(shared.samples_sent),
          .samples_lost = {PROFD_SAMPLE_LOSSES(PROFD_NAMED_COUNT)},
          .incidents = {PROFD_INCIDENTS(PROFD_NAMED_COUNT)},
          .run_queue_delay = ReadRunQueueDelay(program),
          .handlers = ReadHandlerTimes(program)};
#undef PROFD_NAMED_COUNT
}

}  // namespace profd::sampler
