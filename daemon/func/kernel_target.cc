#include <bpf/libbpf.h>
#include <fmt/ranges.h>
#include <probes.skel.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <optional>

#include "daemon/arch/arch.h"
#include "daemon/func/kernel_functions.h"
#include "daemon/func/probe_cost.h"
#include "daemon/func/probe_target.h"
#include "daemon/kernel/kallsyms.h"
#include "daemon/sampler/host_check.h"
#include "daemon/sampler/libbpf_options.h"
#include "profd/profile/dictionary.h"

namespace profd::func {
namespace {

// A system call that only returns a constant, and that programs rarely make.
KernelFunction EmptyKernelFunction() {
  return {fmt::format("{}sys_sched_get_priority_min", arch::kSyscallPrefix), std::string(kKernelModule)};
}
void CallEmptyKernelFunction() { syscall(SYS_sched_get_priority_min, SCHED_OTHER); }

bool HasKprobes() { return access("/sys/bus/event_source/devices/kprobe", F_OK) == 0; }

// The two probes of one function: fentry and fexit if it has trampolines, else a kprobe and a kretprobe.
struct KernelProbe {
  KernelFunction function;
  ProbeObject trampolines;
  uint32_t entry_site = 0;
  uint32_t exit_site = 0;
};

class KernelTarget : public ProbeTarget {
 public:
  KernelTarget(ProbeTables tables, kernel::Kallsyms kallsyms)
      : ProbeTarget(std::move(tables)), kallsyms_(std::move(kallsyms)) {}

  Result<> Calibrate() {
    unprobed_ = TypicalCallTime(CallEmptyKernelFunction);
    std::vector<std::string> problems;
    const Result<> ftrace = sampler::CheckFtraceIsOn();
    if (!ftrace) problems.push_back(ftrace.error().message);
    for (const bool fentry : {true, false}) {
      if (!ftrace) break;
      auto probe = Prepare(EmptyKernelFunction(), fentry, MechanismSlot(fentry), {});
      if (!probe) {
        problems.push_back(probe.error().message);
        continue;
      }
      mechanisms_[fentry].emplace(std::move(*probe), ProbeCost{});
      const Result<> measured = Assign(mechanisms_[fentry]->cost, MeasureCost(fentry));
      if (measured) continue;
      mechanisms_[fentry].reset();
      problems.push_back(fmt::format("{}: {}", fentry ? "fentry" : "kprobe", measured.error().message));
    }
    if (mechanisms_[0] || mechanisms_[1]) return {};
    return Fail(
        "this kernel allows neither fentry nor kprobes ({}), so its functions cannot be probed; "
        "'profctl record' samples them instead",
        fmt::join(problems, "; "));
  }

  void Add(const KernelFunction& function) {
    std::vector<std::string> problems;
    for (const bool fentry : {true, false}) {
      if (!mechanisms_[fentry] || (fentry && !function.unique)) continue;
      auto probe = Prepare(function, fentry, functions_.size(), mechanisms_[fentry]->cost);
      if (probe) {
        functions_.push_back({function.symbol, function.module, fentry ? "fentry" : "kprobe"});
        probes_.push_back(std::move(*probe));
        if (function.split) {
          Note(fmt::format("the start of {} is inlined into some callers, whose calls are not counted",
                           function.symbol));
        }
        return;
      }
      problems.push_back(probe.error().message);
    }
    Note(fmt::format("the kernel does not let {} be traced, as with entry code and all that tracing itself needs ({})",
                     function.symbol, fmt::join(problems, "; ")));
  }

  Result<> Attach() override {
    for (const KernelProbe& probe : probes_) PROFD_TRY(AttachProbe(probe, links_));
    return {};
  }

  void Detach() override { DetachAll(std::exchange(links_, {})); }

  void Complete(std::span<FunctionMeasurement> measurements) override {
    std::array<std::optional<Result<double>>, 2> drifts;
    for (size_t i = 0; i < probes_.size(); ++i) {
      const bool fentry = probes_[i].trampolines != nullptr;
      if (!drifts[fentry]) drifts[fentry] = CostDrift(mechanisms_[fentry]->cost, MeasureCost(fentry));
      measurements[i].cost_drift = *drifts[fentry];
      if (fentry) measurements[i].missed = MissedHits(probes_[i].trampolines->progs.trampoline_entry);
    }
    for (const auto& [caller, calls] : tables_.Callers()) {
      measurements[caller.function].callers[CallerName(caller)] += calls;
    }
  }

 private:
  struct Mechanism {
    Mechanism(KernelProbe empty, ProbeCost measured) : probe(std::move(empty)), cost(measured) {}
    KernelProbe probe;  // of the empty function
    ProbeCost cost;
  };

  static uint32_t MechanismSlot(bool fentry) { return kProbeMaxFunctions + (fentry ? 1 : 0); }

  // Also tries it, as only attaching shows whether the kernel accepts a function.
  Result<KernelProbe> Prepare(const KernelFunction& function, bool fentry, uint32_t slot, const ProbeCost& cost) {
    if (!fentry && !HasKprobes()) return Fail("kprobes: not built in");
    KernelProbe probe{function};
    if (fentry) {
      auto trampolines = tables_.LoadTrampolines(function.symbol);
      PROFD_TRY(trampolines);
      probe.trampolines = std::move(*trampolines);
    }
    PROFD_TRY(tables_.AddSite(slot, 0, cost.entry).map([&](uint32_t site) { probe.entry_site = site; }));
    PROFD_TRY(tables_.AddSite(slot, 0, cost.exit).map([&](uint32_t site) { probe.exit_site = site; }));
    std::vector<ProbeLink> trial;
    PROFD_TRY(AttachProbe(probe, trial));
    return probe;
  }

  // The exit first: the later of two kprobes runs first, and the entry must see the true return address.
  Result<> AttachProbe(const KernelProbe& probe, std::vector<ProbeLink>& links) const {
    for (const bool exit : {true, false}) {
      const uint32_t site = exit ? probe.exit_site : probe.entry_site;
      ProbeLink link(probe.trampolines ? AttachTrampoline(*probe.trampolines, site, exit)
                                       : AttachKprobe(probe.function, site, exit));
      if (!link) return FailErrno(probe.trampolines ? "fentry" : "kprobe");
      links.push_back(std::move(link));
    }
    return {};
  }

  static bpf_link* AttachTrampoline(const probes_bpf& object, uint32_t site, bool exit) {
    bpf_trace_opts options;
    sampler::ClearOptions(options);
    options.cookie = site;
    return bpf_program__attach_trace_opts(exit ? object.progs.trampoline_exit : object.progs.trampoline_entry,
                                          &options);
  }

  bpf_link* AttachKprobe(const KernelFunction& function, uint32_t site, bool exit) const {
    const auto& programs = tables_.object().progs;
    bpf_kprobe_opts options;
    sampler::ClearOptions(options);
    options.bpf_cookie = site;
    options.offset = function.address;
    options.retprobe = exit;
    return bpf_program__attach_kprobe_opts(exit ? programs.kprobe_exit : programs.kprobe_entry,
                                           function.address == 0 ? function.symbol.c_str() : nullptr, &options);
  }

  Result<ProbeCost> MeasureCost(bool fentry) {
    std::vector<ProbeLink> links;
    PROFD_TRY(AttachProbe(mechanisms_[fentry]->probe, links));
    return MeasureProbeCost(tables_, MechanismSlot(fentry), CallEmptyKernelFunction, unprobed_);
  }

  std::optional<kernel::KernelSymbolTable::Hit> SymbolAt(uint64_t address) const {
    for (const auto& [module, symbols] : kallsyms_.modules) {
      if (module != kernel::kBpfModule && symbols.At(address)) return symbols.At(address);
    }
    return kallsyms_.core.At(address);
  }

  std::string CallerName(const ProbeCaller& caller) const {
    // Under fentry the stack starts with our program and its trampoline, and then perhaps the function itself.
    const KernelProbe& probe = probes_[caller.function];
    for (const uint64_t address : caller.frames) {
      const auto symbol = SymbolAt(address - 1);
      if (!symbol) continue;
      const bool ours =
          address - probe.function.address <= arch::kFentryCallEnd || symbol->name.starts_with("bpf_get_stack");
      if (!probe.trampolines || !ours) return std::string(kernel::WithoutCompilerSuffix(symbol->name));
    }
    return "[unknown]";
  }

  kernel::Kallsyms kallsyms_;
  Duration unprobed_{};
  std::array<std::optional<Mechanism>, 2> mechanisms_;  // by whether it is fentry
  std::vector<KernelProbe> probes_;
  std::vector<ProbeLink> links_;
};

}  // namespace

Result<std::unique_ptr<ProbeTarget>> FindKernelFunctions(const std::string& glob) {
  auto tables = ProbeTables::Load(HasKprobes() ? ProbeKind::kKprobe : ProbeKind::kMapsOnly);
  PROFD_TRY(tables);
  auto kallsyms = kernel::ReadKallsyms(std::string(kernel::kKallsymsPath), kernel::KallsymsPart::kAll);
  PROFD_TRY(kallsyms);
  const auto functions = MatchKernelFunctions(*kallsyms, glob);
  PROFD_TRY(functions);
  auto target = std::make_unique<KernelTarget>(std::move(*tables), std::move(*kallsyms));
  PROFD_TRY(target->Calibrate());
  for (const KernelFunction& function : *functions) target->Add(function);
  if (target->functions().empty()) return Fail("{}", target->WhyNoFunctions());
  return target;
}

}  // namespace profd::func
