#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace profd::arch {

// The core and the modules lie in one range in any order, so without symbols no address is known to be the core's.
inline constexpr uint64_t kKernelModulesStart = uint64_t{1} << 63;

// Lists of the kernel's functions, separated by spaces. A name that ends in '*' is a prefix.

inline constexpr std::string_view kInterruptEntries =
    "el0t_64_irq* el0t_64_fiq* el0t_32_irq* el0t_32_fiq* el1h_64_irq* el1h_64_fiq* __el0_irq_handler_common "
    "__el0_fiq_handler_common el0_interrupt el1_interrupt __el1_irq __el1_pnmi do_interrupt_handler";
inline constexpr std::string_view kTimerEntries = "arch_timer_handler_*";
inline constexpr std::string_view kReturnsToTask =
    "do_notify_resume arm64_exit_to_user_mode arm64_preempt_schedule_irq";
inline constexpr std::string_view kPageFaultEntries = "do_mem_abort do_translation_fault do_page_fault";
// The address under one of these is that of an interrupted instruction, and not a return address.
inline constexpr std::string_view kExceptionEntries = "el1h_64_sync el1h_64_irq el1h_64_fiq el1h_64_error";
inline constexpr std::string_view kStackRoots = "ret_from_fork el0t_*";

// The text of the entries of interrupts, without those of exceptions: the first symbol, and the one after the last.
inline constexpr auto kInterruptEntryText = std::to_array<std::array<std::string_view, 2>>(
    {{"el1h_64_irq", "el1h_64_error"}, {"el0t_64_irq", "el0t_64_error"}, {"el0t_32_irq", "el0t_32_error"}});

// Why a counter's overflow cannot be sampled inside another interrupt's handler, if it cannot.
inline constexpr std::string_view kWhyNoNmi = "counters raise no NMI on arm64, so each handler is timed as a whole";

// What comes before "sys_poll" in the name of that system call's entry, for 64-bit and for 32-bit programs.
inline constexpr std::string_view kSyscallPrefix = "__arm64_";
inline constexpr std::string_view kSyscallPrefix32 = "__arm64_compat_";

// How far past a breakpoint the program counter is while the kernel handles it.
inline constexpr uint64_t kPastBreakpoint = 0;
// How far into a function its call to fentry can end: after a bti, a copy of the link register, and a call.
inline constexpr uint64_t kFentryCallEnd = 12;

// All interrupts come through the same entries.
constexpr std::string_view InterruptOfEntry(std::string_view /*entry*/) { return ""; }

}  // namespace profd::arch
