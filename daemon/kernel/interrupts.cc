#include "daemon/kernel/interrupts.h"

#include <fmt/format.h>

#include <array>

#include "daemon/arch/arch.h"

namespace profd::kernel {
namespace {

struct SoftirqVector {
  std::string_view name;
  std::string_view actions;
};

// In the kernel's order.
constexpr auto kSoftirqVectors = std::to_array<SoftirqVector>({
    {"HI", "tasklet_hi_action"},
    {"TIMER", "run_timer_softirq __run_timers __run_timer_base"},
    {"NET_TX", "net_tx_action"},
    {"NET_RX", "net_rx_action"},
    {"BLOCK", "blk_done_softirq blk_complete_reqs"},
    {"IRQ_POLL", "irq_poll_softirq"},
    {"TASKLET", "tasklet_action tasklet_action_common"},
    {"SCHED", "run_rebalance_domains sched_balance_softirq rebalance_domains sched_balance_domains _nohz_idle_balance"},
    {"HRTIMER", "hrtimer_run_softirq"},
    {"RCU", "rcu_core_si rcu_core"},
});

constexpr std::string_view kTimerInterrupt = "timer";
constexpr std::string_view kUnknownInterrupt = "unknown";

constexpr std::string_view kSoftirqLoops = "handle_softirqs __do_softirq";
constexpr std::string_view kSoftirqHosts = "__local_bh_enable_ip local_bh_enable run_ksoftirqd run_ktimerd";
// The last of these is the idle task, standing in for an interrupt that it was polling for.
constexpr std::string_view kInterruptExits = "irq_exit irq_exit_rcu __irq_exit_rcu flush_smp_call_function_queue";
// On its way back from an interrupt a task does work of its own: it is preempted, or handles a signal.
constexpr std::string_view kReturnsToTask =
    "irqentry_exit* raw_irqentry_exit* dynamic_irqentry_exit* exit_to_user_mode* preempt_schedule_irq schedule";
constexpr std::string_view kTimerFunctions = "hrtimer_interrupt __hrtimer_run_queues hrtimer_wakeup call_timer_fn";
constexpr std::string_view kHandlerCallers =
    "__handle_irq_event_percpu handle_irq_event_percpu handle_irq_event handle_percpu_devid_irq";

std::string_view VectorName(KernelFunctions work, int vector) {
  for (size_t i = work.size(); i-- > 0;) {
    for (const SoftirqVector& candidate : kSoftirqVectors) {
      if (IsOneOf(work[i], candidate.actions)) return candidate.name;
    }
  }
  const bool known = vector >= 0 && static_cast<size_t>(vector) < kSoftirqVectors.size();
  return known ? kSoftirqVectors[vector].name : kUnknownInterrupt;
}

std::string_view HandlerName(KernelFunctions work) {
  if (HasFunction(work, kTimerFunctions) || HasFunction(work, arch::kTimerEntries)) return kTimerInterrupt;
  const size_t caller = FindFunction(work, kHandlerCallers);
  if (caller > 0 && caller < work.size() && !work[caller - 1].empty()) return work[caller - 1];
  const std::string_view name = arch::InterruptOfEntry(work.back());
  return name.empty() ? kUnknownInterrupt : name;
}

size_t EndOfRun(KernelFunctions stack, size_t start, std::string_view patterns) {
  while (start < stack.size() && IsOneOf(stack[start], patterns)) ++start;
  return start;
}

InterruptWork Softirq(KernelFunctions work, bool bystander, const KernelSnapshot& snapshot) {
  const std::string_view vector = VectorName(work, snapshot.softirq);
  // Whoever happens to run an expired timer did not wake the sleeper.
  const bool timer_wakes = snapshot.origin == StackOrigin::kWaker && vector.ends_with("TIMER");
  return {Context::kSoftirq, work.size(), std::string(timer_wakes ? kTimerInterrupt : vector),
          bystander || timer_wakes};
}

bool RunsAtInterruptExit(KernelFunctions callers) {
  const size_t interrupt =
      std::min(FindFunction(callers, kInterruptExits), FindFunction(callers, arch::kInterruptEntries));
  return interrupt < FindFunction(callers, kSoftirqHosts);
}

}  // namespace

std::optional<InterruptWork> FindInterruptWork(KernelFunctions stack, const KernelSnapshot& snapshot) {
  const size_t loop = FindFunction(stack, kSoftirqLoops);
  const size_t entry = FindFunction(stack, arch::kInterruptEntries);
  if (loop < entry) {
    const size_t end = EndOfRun(stack, loop, kSoftirqLoops);
    return Softirq(stack.first(end), RunsAtInterruptExit(stack.subspan(end)), snapshot);
  }
  if (entry < stack.size()) {
    if (HasFunction(stack.first(entry), kReturnsToTask) || HasFunction(stack.first(entry), arch::kReturnsToTask))
      return std::nullopt;
    const KernelFunctions work = stack.first(EndOfRun(stack, entry, arch::kInterruptEntries));
    return InterruptWork{Context::kHardirq, work.size(), std::string(HandlerName(work)), true};
  }
  // The stack has no names, or was cut short.
  if (snapshot.in_hardirq) return InterruptWork{Context::kHardirq, stack.size(), std::string(kUnknownInterrupt), true};
  if (snapshot.softirq >= 0) return Softirq(stack, true, snapshot);
  return std::nullopt;
}

std::string InterruptMarker(Context context, std::string_view name) {
  return fmt::format("[{}: {}]", NameOf(context), name);
}

bool SavesExactAddress(std::string_view function) { return IsOneOf(function, arch::kExceptionEntries); }

}  // namespace profd::kernel
