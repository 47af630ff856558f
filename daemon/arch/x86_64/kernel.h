#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace profd::arch {

// Where the modules' range starts in a kernel that is built for address randomisation, as distributions' are.
inline constexpr uint64_t kKernelModulesStart = 0xffffffffc0000000;

// Lists of the kernel's functions, separated by spaces. A name that ends in '*' is a prefix.

// By name, since the section __irqentry_text holds the entries of page faults and other exceptions too.
inline constexpr std::string_view kInterruptEntries =
    "asm_sysvec_* sysvec_* __sysvec_* fred_sysvec_* asm_common_interrupt common_interrupt __common_interrupt "
    "asm_spurious_interrupt spurious_interrupt asm_exc_nmi exc_nmi xen_pv_evtchn_do_upcall";
inline constexpr std::string_view kTimerEntries = "asm_sysvec_apic_timer_interrupt";
// Where a task does work of its own on its way back from an interrupt, besides those that all CPUs have.
inline constexpr std::string_view kReturnsToTask;
inline constexpr std::string_view kPageFaultEntries = "asm_exc_page_fault exc_page_fault do_user_addr_fault";
// The address under one of these is that of an interrupted instruction, and not a return address.
inline constexpr std::string_view kExceptionEntries =
    "asm_sysvec_* asm_exc_* asm_common_interrupt asm_fred_entrypoint_kernel";
inline constexpr std::string_view kStackRoots = "ret_from_fork* entry_SYSCALL* entry_SYSENTER*";

// The text of the entries of interrupts, without those of exceptions: the first symbol, and the one after the last.
// FRED uses the second alone, which is short.
inline constexpr auto kInterruptEntryText = std::to_array<std::array<std::string_view, 2>>(
    {{"asm_common_interrupt", "__irqentry_text_end"}, {"asm_fred_entrypoint_kernel", ""}});

// Why a counter's overflow cannot be sampled inside another interrupt's handler, if it cannot.
inline constexpr std::string_view kWhyNoNmi;

// What comes before "sys_poll" in the name of that system call's entry, for 64-bit and for 32-bit programs.
inline constexpr std::string_view kSyscallPrefix = "__x64_";
inline constexpr std::string_view kSyscallPrefix32 = "__ia32_";

// How far past a breakpoint the program counter is while the kernel handles it.
inline constexpr uint64_t kPastBreakpoint = 1;
// How far into a function its call to fentry can end: after an endbr64 and a call.
inline constexpr uint64_t kFentryCallEnd = 9;

// "call_function" for an interrupt whose entry says what it is for. Empty for a device's.
constexpr std::string_view InterruptOfEntry(std::string_view entry) {
  constexpr std::string_view kSystemVector = "sysvec_";
  if (const size_t at = entry.find(kSystemVector); at != std::string_view::npos) {
    return entry.substr(at + kSystemVector.size());
  }
  return entry.ends_with("nmi") ? "nmi" : "";
}

}  // namespace profd::arch
