#pragma once

#include <string_view>

// What the kernel and the C library call things on this CPU.
namespace profd::test {

#if defined(__x86_64__)
inline constexpr std::string_view kSignalReturn = "__restore_rt";
inline constexpr std::string_view kFiberStart = "__start_context";
inline constexpr std::string_view kVdsoClock = "clock_gettime";
inline constexpr std::string_view kSystemCallHandler = "do_syscall_64";
inline constexpr std::string_view kSystemCallFrame = "do_syscall_64_[k]";
inline constexpr std::string_view kSystemCallPrefix = "__x64_";
inline constexpr bool kMuslJumpsFromEntry = false;
#elif defined(__aarch64__)
inline constexpr std::string_view kSignalReturn = "__kernel_rt_sigreturn";
inline constexpr std::string_view kFiberStart = "__startcontext";
inline constexpr std::string_view kVdsoClock = "__kernel_clock_gettime";
inline constexpr std::string_view kSystemCallHandler = "el0_svc";
inline constexpr std::string_view kSystemCallFrame = "el0_svc_[k]";
inline constexpr std::string_view kSystemCallPrefix = "__arm64_";
inline constexpr bool kMuslJumpsFromEntry = true;
#endif

}  // namespace profd::test
