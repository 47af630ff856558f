#include "daemon/sampler/host_check.h"

#include <bpf/bpf.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <memory>

#include "daemon/sampler/libbpf_options.h"
#include "daemon/sampler/skeleton.h"
#include "profd/base/file.h"
#include "profd/base/text.h"

namespace profd::sampler {
namespace {

using KernelVersion = std::array<int, 3>;

KernelVersion ParseKernelVersion(std::string_view text) {
  KernelVersion version{};
  const char* at = text.begin();
  for (int& part : version) {
    at = std::from_chars(at, text.end(), part).ptr;
    if (at == text.end() || *at != '.') break;
    ++at;
  }
  return version;
}

utsname Uname() {
  utsname names{};
  uname(&names);
  return names;
}

bool KernelCalls(uint64_t caller, uint64_t callee) {
  const std::unique_ptr<kernel_calls_bpf, void (*)(kernel_calls_bpf*)> check(kernel_calls_bpf__open(),
                                                                             kernel_calls_bpf__destroy);
  if (!check || caller == 0 || callee == 0) return false;
  check->rodata->caller = caller;
  check->rodata->callee = callee;
  bpf_map__set_autocreate(check->maps.ring, false);  // it comes with the headers, and has no size
  bpf_test_run_opts run;
  ClearOptions(run);
  return kernel_calls_bpf__load(check.get()) == 0 &&
         bpf_prog_test_run_opts(bpf_program__fd(check->progs.calls_callee), &run) == 0 && run.retval == 1;
}

// BPF and perf give times by the machine's own clock. The file's first line is "monotonic SECONDS NANOSECONDS".
bool ClockIsShifted() {
  const std::string offsets = ReadFile("/proc/self/timens_offsets").value_or("");
  return offsets.find_first_of("123456789") < offsets.find('\n');
}

}  // namespace

Result<> CheckKernelAge() {
  const utsname names = Uname();
  if (ParseKernelVersion(names.release) >= KernelVersion{6, 1, 0}) return {};
  return Fail("Linux {} is too old; boot a kernel of version 6.1 or newer", names.release);
}

Result<> CheckHost() {
  if (access("/sys/kernel/btf/vmlinux", R_OK) != 0) {
    PROFD_TRY(CheckKernelAge());
    return Fail(
        "this kernel has no BTF (/sys/kernel/btf/vmlinux cannot be read); boot one that was built with "
        "CONFIG_DEBUG_INFO_BTF=y, as distributions' kernels are");
  }
  if (ClockIsShifted()) return Fail("this time namespace has a shifted monotonic clock; run profd outside it");
  return {};
}

bool UserReadsAreSafe(std::string_view release, std::string_view version, std::string_view ubuntu_signature) {
  KernelVersion real = ParseKernelVersion(release);
  for (const std::string_view text : {version, ubuntu_signature}) {
    for (const std::string_view word : Split(text, ' ')) {
      const KernelVersion named = ParseKernelVersion(word);
      if (named[0] == real[0] && named[1] == real[1]) real = std::max(real, named);
    }
  }
  return real >= KernelVersion{6, 3, 10} || (real >= KernelVersion{6, 1, 36} && real < KernelVersion{6, 2, 0});
}

Result<> CheckFtraceIsOn() {
  if (ReadFile("/proc/sys/kernel/ftrace_enabled").value_or("") != "0\n") return {};
  return Fail("the sysctl kernel.ftrace_enabled is 0");
}

bool UserReadsAreSafe(const kernel::KernelStacks& kernel) {
  const utsname names = Uname();
  // The commit that mended the deadlock also added this call.
  return UserReadsAreSafe(names.release, names.version, ReadFile("/proc/version_signature").value_or("")) ||
         KernelCalls(kernel.Find("copy_from_user_nofault").address, kernel.Find("nmi_uaccess_okay").address);
}

bool HasKprobes() { return access("/sys/bus/event_source/devices/kprobe", F_OK) == 0 && CheckFtraceIsOn(); }

}  // namespace profd::sampler
