#include "daemon/kernel/stack_outline.h"

#include <fmt/format.h>

#include "daemon/arch/arch.h"
#include "daemon/kernel/interrupts.h"
#include "daemon/kernel/wait_reason.h"

namespace profd::kernel {
namespace {

using OutlineEntries = std::vector<KernelStackOutline::Entry>;

constexpr size_t kKernelFrameLimit = 127;  // PERF_MAX_STACK_DEPTH

constexpr std::string_view kTracingGlue =
    "bpf_get_stack* __bpf_get_stack bpf_trace_run* __bpf_trace_* __traceiter_* trace_call_bpf perf_trace_* "
    "kprobe_perf_func kprobe_dispatcher kprobe_ftrace_handler";
constexpr std::string_view kSchedulerCore =
    "finish_task_switch context_switch __switch_to* __schedule __schedule_loop schedule schedule_preempt_disabled "
    "preempt_schedule*";
// What `kthread` calls before and after the thread's own function.
constexpr std::string_view kKthreadChores =
    "kthread_* __kthread_* do_exit schedule* complete* set_cpus_allowed_ptr sched_setscheduler* cgroup_kthread_ready";

OutlineEntries Locate(const KernelCode& code, const KernelSnapshot& snapshot) {
  OutlineEntries entries;
  bool exact = snapshot.origin == StackOrigin::kSample;
  for (const uint64_t raw : snapshot.addresses.subspan(CountHookFrames(code, snapshot))) {
    const uint64_t address = exact ? raw : raw - 1;
    KernelLocation location = code.At(address, snapshot.time);
    const std::string_view symbol = location.function;
    location.function = WithoutCompilerSuffix(symbol);
    if (!exact && entries.size() == 1 && arch::IsFromLinkRegister(address) &&
        location.function == entries[0].location.function)
      continue;
    exact = SavesExactAddress(location.function);
    entries.push_back({location, address, symbol});
  }
  return entries;
}

std::vector<std::string_view> FunctionsOf(const OutlineEntries& entries) {
  std::vector<std::string_view> functions;
  functions.reserve(entries.size());
  for (const auto& entry : entries) functions.push_back(entry.location.function);
  return functions;
}

KernelLocation LocateFunction(const KernelCode& code, uint64_t address, MonoTime epoch) {
  if (address == 0) return {.module = kKernelModule};
  KernelLocation location = code.At(address, epoch);
  location.function = WithoutCompilerSuffix(location.function);
  return location;
}

// A function that ends in a tail call has left the stack, though all that runs is still on its behalf.
void PutBack(OutlineEntries& entries, const KernelLocation& function, std::string_view callers, StackOrigin origin) {
  const auto functions = FunctionsOf(entries);
  const size_t caller = FindFunction(functions, callers);
  if (function.function.empty() || caller == functions.size()) return;
  if (std::ranges::find(functions, function.function) != functions.end()) return;
  if (caller == 0 && (origin == StackOrigin::kSample || functions[0] == "kthread")) return;
  if (caller > 0 && IsOneOf(functions[caller - 1], kTracingGlue)) return;
  if (caller > 0 && functions[caller] == "kthread" && IsOneOf(functions[caller - 1], kKthreadChores)) return;
  entries.insert(entries.begin() + static_cast<ptrdiff_t>(caller), {.location = function});
}

void MarkInterrupt(KernelStackOutline& outline, const InterruptWork& work) {
  outline.context = work.context;
  if (work.bystander) {
    outline.interrupt = work.name;
    outline.entries.resize(work.frames);
  }
  outline.entries.insert(outline.entries.begin() + static_cast<ptrdiff_t>(work.frames),
                         {.marker = InterruptMarker(work.context, work.name)});
}

std::string_view InnermostModule(const OutlineEntries& entries) {
  for (const auto& entry : entries) {
    if (entry.marker.empty() && entry.location.module != kKernelModule) return entry.location.module;
  }
  return kKernelModule;
}

// A wait's stack may be taken by an interrupt there, whose frames come first. 0 if the stack has no switch.
size_t FindEndOfSwitch(const KernelCode& code, std::span<const uint64_t> addresses) {
  for (size_t i = 0; i < addresses.size(); ++i) {
    const auto hit = code.core().At(addresses[i] - 1);
    if (hit && IsOneOf(WithoutCompilerSuffix(hit->name), "finish_task_switch __schedule schedule_tail")) return i;
  }
  return 0;
}

}  // namespace

size_t CountHookFrames(const KernelCode& code, const KernelSnapshot& snapshot) {
  if (snapshot.origin == StackOrigin::kSample) return 0;
  size_t count = snapshot.origin == StackOrigin::kWait ? FindEndOfSwitch(code, snapshot.addresses) : 0;
  bool in_scheduler = false;
  for (size_t i = count; i < snapshot.addresses.size(); ++i) {
    // A kprobe's stack starts at its breakpoint.
    const uint64_t address = snapshot.addresses[i] - (i == 0 ? arch::kPastBreakpoint : 1);
    // Outside the core, code is our BPF program if glue follows it, and otherwise a module that sleeps.
    if (!code.InCore(address) && !in_scheduler) continue;
    const auto hit = code.core().At(address);
    if (!hit) return count == 0 ? i : count;
    const std::string_view function = WithoutCompilerSuffix(hit->name);
    in_scheduler = snapshot.origin == StackOrigin::kWait && IsOneOf(function, kSchedulerCore);
    if (!in_scheduler && !IsOneOf(function, kTracingGlue)) break;
    count = i + 1;
  }
  return count;
}

KernelStackOutline OutlineStack(const KernelCode& code, const KernelSnapshot& snapshot) {
  KernelStackOutline outline{.entries = Locate(code, snapshot)};
  const auto functions = FunctionsOf(outline.entries);
  if (snapshot.origin == StackOrigin::kWait) {
    outline.reason = ReasonForWait(functions, snapshot);
  } else if (const auto work = FindInterruptWork(functions, snapshot)) {
    MarkInterrupt(outline, *work);
  }
  outline.owner = InnermostModule(outline.entries);
  if (!outline.interrupt.empty()) return outline;

  const KernelLocation work = LocateFunction(code, snapshot.work_function, snapshot.time);
  const KernelLocation thread = LocateFunction(code, snapshot.thread_function, snapshot.time);
  outline.work_function = work.function;
  if (outline.owner == kKernelModule) outline.owner = work.module;
  if (outline.owner == kKernelModule) outline.owner = thread.module;
  PutBack(outline.entries, work, fmt::format("{} worker_thread rescuer_thread kthread_worker_fn", kWorkRunners),
          snapshot.origin);
  PutBack(outline.entries, thread, "kthread", snapshot.origin);

  if (snapshot.addresses.size() >= kKernelFrameLimit && !functions.empty() &&
      !IsOneOf(functions.back(), arch::kStackRoots)) {
    outline.entries.push_back({.marker = fmt::format("{}kernel stack too deep]", kTruncatedPrefix)});
  }
  return outline;
}

}  // namespace profd::kernel
