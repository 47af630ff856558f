#include "daemon/memory/snapshot.h"

#include <algorithm>
#include <cmath>
#include <iterator>

namespace profd::memory {
namespace {

// Events are never resampled, and are kept for as long as the history.
constexpr size_t kMostStacksOfAVictim = 200;
// Round figures take less room in the store.
constexpr int64_t kLeastCut = 16384;

// All threads of a process share its memory.
TaskId ProcessOf(const AbiThread& thread, account::ProfileWriter& writer, Dictionary& names) {
  Task task = names[writer.TaskOf(thread, nullptr)];
  task.tid = 0;
  task.thread = StringId::kEmpty;
  return names.Intern(task);
}

// The heaviest come first, and what no stack accounts for comes last.
std::vector<Sample> SamplesOf(const ProcessMemory& process, size_t most, account::ProfileWriter& writer,
                              Dictionary& names) {
  const TaskId task = ProcessOf(process.thread, writer, names);
  std::vector<Sample> samples;
  for (const Holding& holding : process.holdings) {
    const StackId stack = writer.StackOf(holding.trace.get());
    // Inside exec there is no stack.
    if (stack == StackId::kEmpty) continue;
    samples.push_back({{.task = task, .stack = stack, .type = SampleType::kMemory}, {holding.claims, holding.bytes}});
  }
  std::ranges::stable_sort(samples, std::greater(), [](const Sample& sample) { return sample.amount.value; });
  samples.resize(std::min(samples.size(), most));
  int64_t rest = process.bytes;
  for (const Sample& sample : samples) rest -= sample.amount.value;
  if (rest > 0) {
    samples.push_back({{.task = task, .stack = writer.StackOf(nullptr), .type = SampleType::kMemory}, {.value = rest}});
  }
  return samples;
}

}  // namespace

void Snapshot::Append(Snapshot later) {
  processes = std::move(later.processes);
  std::ranges::move(later.kills, std::back_inserter(kills));
}

void FitHoldings(std::vector<Holding>& holdings, int64_t total) {
  while (true) {
    int64_t excess = -total;
    double variance = 0;
    for (const Holding& holding : holdings) {
      excess += holding.bytes;
      variance += holding.variance;
    }
    if (excess <= 0) return;
    for (Holding& holding : holdings) {
      const double cut = static_cast<double>(excess) * holding.variance / variance;
      holding.bytes -= static_cast<int64_t>(std::ceil(cut / kLeastCut)) * kLeastCut;
    }
    std::erase_if(holdings, [](const Holding& holding) { return holding.bytes <= 0; });
  }
}

void WriteSnapshot(const Snapshot& snapshot, account::ProfileWriter& writer, Profile& profile) {
  for (const ProcessMemory& process : snapshot.processes) {
    for (const auto& [key, amount] : SamplesOf(process, SIZE_MAX, writer, profile.names)) profile.Add(key, amount);
  }
  for (const Kill& kill : snapshot.kills) {
    SampleKey key{.task = ProcessOf(kill.victim.thread, writer, profile.names), .type = SampleType::kMemory};
    key.quota = writer.InCgroup(kill.cgroup).cgroup;
    key.waker = writer.TaskOf(kill.trigger, kill.trigger_trace);
    if (kill.trigger_trace) key.waker_stack = writer.StackOf(kill.trigger_trace.get());
    profile.events.Add({.start = kill.time, .value = kill.limit, .kind = EventKind::kOomKill}, key);
    for (const Sample& held : SamplesOf(kill.victim, kMostStacksOfAVictim, writer, profile.names)) {
      profile.events.AddDetail(held.key, held.amount.value);
    }
  }
}

}  // namespace profd::memory
