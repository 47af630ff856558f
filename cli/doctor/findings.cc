#include "cli/doctor/findings.h"

#include <fmt/format.h>
#include <linux/capability.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <string_view>
#include <utility>

#include "profd/base/text.h"

namespace profd::cli::doctor {
namespace {

constexpr int kRecordFrequency = 997;

Finding Fine(std::string topic, std::string state) { return {Verdict::kFine, std::move(topic), std::move(state)}; }

Finding Limited(std::string topic, std::string state, std::string fix) {
  return {Verdict::kLimited, std::move(topic), std::move(state), std::move(fix)};
}

Finding Broken(std::string topic, std::string state, std::string fix) {
  return {Verdict::kBroken, std::move(topic), std::move(state), std::move(fix)};
}

Finding CheckRelease(const Machine& machine) {
  if (strverscmp(machine.release.c_str(), "6.1") >= 0) return Fine("kernel", machine.release);
  return Limited("kernel", machine.release + " works only if it has the BPF features of 6.1, as RHEL 9's has",
                 "if the trial run fails, boot Linux 6.1 or newer");
}

Finding CheckBtf(const Machine& machine) {
  if (machine.btf) return Fine("BTF", "present");
  return Broken("BTF", "/sys/kernel/btf/vmlinux does not exist",
                "boot a kernel built with CONFIG_DEBUG_INFO_BTF=y; in a container, mount /sys");
}

Finding CheckLockdown(const Machine& machine) {
  if (machine.lockdown != "confidentiality") return Fine("lockdown", "does not restrict profiling");
  return Broken("lockdown", "confidentiality mode forbids BPF to read kernel memory", "boot with lockdown=integrity");
}

Finding CheckSampling(const Machine& machine) {
  if (!machine.perf_event_paranoid) {
    return Broken("sampling", "this kernel has no perf events", "boot a kernel built with CONFIG_PERF_EVENTS=y");
  }
  const std::string limit = fmt::format("up to {} Hz", machine.max_sample_rate);
  if (machine.max_sample_rate >= kRecordFrequency) return Fine("sampling", limit);
  return Limited("sampling", fmt::format("{}, below the {} Hz that record asks for", limit, kRecordFrequency),
                 "sudo sysctl kernel.perf_event_max_sample_rate=20000");
}

Finding CheckKernelNames(const Machine& machine) {
  if (!machine.kallsyms) {
    return Limited("kernel names", "/proc/kallsyms does not exist", "boot a kernel built with CONFIG_KALLSYMS=y");
  }
  if (machine.kptr_restrict < 2) return Fine("kernel names", "root can read /proc/kallsyms");
  return Limited("kernel names", "kptr_restrict=2 hides the kernel's addresses, even from root",
                 "sudo sysctl kernel.kptr_restrict=1, then restart profd if it is running");
}

Finding CheckCgroups(const Machine& machine) {
  if (!machine.cgroup2_mount.empty()) return Fine("cgroup v2", "mounted at " + machine.cgroup2_mount);
  return Limited("cgroup v2", "not mounted: no units, containers or scope.cgroups",
                 "sudo mount -t cgroup2 none DIRECTORY; for units, boot with systemd.unified_cgroup_hierarchy=1");
}

Finding CheckCounters(const Machine& machine) {
  if (machine.hardware_counters) return Fine("hardware counters", "present");
  return Limited("hardware counters", "none: no cycles, instructions or cache misses",
                 "in a virtual machine, have the hypervisor expose the PMU");
}

Finding CheckUprobes(const Machine& machine) {
  if (machine.uprobes) return Fine("uprobes", "present");
  return Limited("uprobes", "none: func cannot time user functions", "boot a kernel built with CONFIG_UPROBE_EVENTS=y");
}

Finding CheckKprobes(const Machine& machine) {
  if (machine.kprobes) return Fine("kprobes", "present");
  return Limited("kprobes", "none: func --kernel works only where fentry does",
                 "boot a kernel built with CONFIG_KPROBE_EVENTS=y");
}

bool MayCollect(const Machine& machine) {
  // Level 3 is Debian's and Ubuntu's addition.
  const bool needs_admin = machine.perf_event_paranoid.value_or(0) >= 3;
  return machine.Holds(CAP_SYS_ADMIN) || (!needs_admin && machine.Holds(CAP_BPF) && machine.Holds(CAP_PERFMON));
}

}  // namespace

std::vector<Finding> ExamineKernel(const Machine& machine) {
  return {CheckRelease(machine),  CheckBtf(machine),         CheckLockdown(machine),
          CheckSampling(machine), CheckKernelNames(machine), CheckCgroups(machine),
          CheckCounters(machine), CheckUprobes(machine),     CheckKprobes(machine)};
}

Finding ExaminePrivileges(const Machine& machine) {
  if (machine.user_namespace) {
    return Broken("privileges", "a user namespace cannot load BPF programs, even as its root",
                  "run on the host, or in a privileged container that shares the host's user namespace");
  }
  if (!MayCollect(machine)) {
    return Broken("privileges", "record and func need CAP_SYS_ADMIN, which this process lacks",
                  "use sudo; in a container, add --privileged");
  }
  if (!machine.Holds(CAP_SYS_PTRACE) || !(machine.Holds(CAP_DAC_READ_SEARCH) || machine.Holds(CAP_DAC_OVERRIDE))) {
    return Limited("privileges", "other users' binaries cannot be opened, so their frames have no names",
                   "add CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH");
  }
  if (!machine.Holds(CAP_SYSLOG)) return Limited("privileges", "kernel frames have no names", "add CAP_SYSLOG");
  return Fine("privileges", "enough for every command");
}

bool AnyBroken(const std::vector<Finding>& findings) {
  return std::ranges::count(findings, Verdict::kBroken, &Finding::verdict) > 0;
}

std::string RenderFindings(const std::vector<Finding>& findings) {
  constexpr std::array<std::string_view, 3> kMarks = {"ok", "limited", "BROKEN"};
  size_t width = 0;
  for (const Finding& finding : findings) width = std::max(width, finding.topic.size());
  std::string text;
  for (const auto& [verdict, topic, state, fix] : findings) {
    text += fmt::format("{:8} {:{}}  {}\n", kMarks[static_cast<size_t>(verdict)], Printable(topic), width,
                        Printable(state));
    if (!fix.empty()) text += fmt::format("{:8} {:{}}  fix: {}\n", "", "", width, fix);
  }
  return text;
}

}  // namespace profd::cli::doctor
