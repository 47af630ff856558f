#include <algorithm>
#include <csignal>
#include <deque>
#include <set>

#include "daemon/func/followed_command.h"
#include "daemon/func/probe_target.h"
#include "daemon/func/uprobe_calibration.h"
#include "daemon/func/user_functions.h"
#include "profd/base/log.h"

namespace profd::func {
namespace {

constexpr size_t kMostReturnAddresses = 48;
constexpr size_t kMostNamedCallers = 1000;
constexpr Duration kSampleWhileCalled = std::chrono::milliseconds(50);
constexpr Duration kRefreshMappings = std::chrono::seconds(2);
constexpr Duration kMentionNoMatchAfter = std::chrono::seconds(3);
// Listing the callers costs two system calls for each.
constexpr int kLookAtCallersAfter = 8;

class UserTarget : public ProbeTarget {
 public:
  UserTarget(ProbeTables tables, const std::string& glob, int32_t pid, std::optional<FollowedCommand> command,
             ProbePurpose purpose)
      : ProbeTarget(std::move(tables)),
        purpose_(purpose),
        first_pid_(pid),
        command_(std::move(command)),
        finder_(glob),
        calibration_(tables_),
        sampler_(tables_) {}

  // Gives probes to a process that is new, or has a new program. Returns whether it may start others.
  bool Admit(int32_t pid) {
    for (Process* process : live_) {
      if (process->code.pid() == pid) TakeOff(*process);
    }
    std::erase_if(live_, [&](const Process* process) { return process->code.pid() == pid; });
    Process process{ProbedProcess(pid), static_cast<uint32_t>(processes_.size())};
    const UserFunctions found = finder_.Find(process.code);
    for (const std::string& omission : found.omissions) Note(omission);
    for (const UserFunction& function : found.functions) {
      if (const Result<> added = AddFunction(process, function); !added) Note(added.error().message);
    }
    if (process.probes.empty() && pid != first_pid_) return found.starts_processes;
    live_.push_back(&processes_.emplace_back(std::move(process)));
    if (const Result<> on = attached_ ? PutOn(*live_.back()) : Result<>(); !on) {
      Note(fmt::format("the calls of {} are not counted: {}", live_.back()->code.program(), on.error().message));
      // No report is better than one of no calls.
      if (std::ranges::count_if(processes_, [](const Process& one) { return !one.probes.empty(); }) == 1)
        Forget(*live_.back());
    }
    if (tables_.control.sampled_functions != 0) StartSampling(*live_.back());
    return found.starts_processes;
  }

  Result<> Attach() override {
    attached_ = true;
    if (functions_.empty()) began_ = MonoNow();  // a command is let go only now
    for (Process* process : live_) PROFD_TRY(PutOn(*process));
    return {};
  }

  void Detach() override {
    attached_ = false;
    tables_.control.sampled_functions = 0;
    for (Process* process : live_) TakeOff(*process);
  }

  int fd() const override { return command_ ? command_->fd() : -1; }

  bool KeepUp() override {
    if (command_) command_->Poll([&](int32_t pid) { return OnHeld(pid); });
    std::erase_if(live_, [&](Process* process) {
      if (!process->code.OutlivesMainThread()) process->whole_at = MonoNow();
      const bool orphaned = MonoNow() - process->whole_at > kThreadsExitWithin;
      if (!orphaned && !process->code.HasExited()) return false;
      if (orphaned && !process->probes.empty()) {
        Note("counting ended when the main thread exited, as uprobes see no calls after that");
      }
      TakeOff(*process);
      return true;
    });
    if (functions_.empty() && MonoNow() - began_ > kMentionNoMatchAfter && !std::exchange(mentioned_, true)) {
      Log(LogLevel::kWarning, "no function matches so far; still looking in each program that the command starts");
    }
    return !live_.empty() || (command_ && command_->threads() > 0);
  }

  void Adapt(std::span<const ProbeCounts> counts) override {
    const MonoTime now = MonoNow();
    if (now >= refresh_at_) {
      for (Process* process : live_) process->code.Refresh();
      refresh_at_ = now + std::min(kRefreshMappings, now - began_);
    }
    if (now >= look_at_callers_at_) CatchOtherExits(counts);
    if (purpose_ == ProbePurpose::kTiming) ChooseSampled(counts, now);
  }

  void Complete(std::span<FunctionMeasurement> measurements) override {
    for (size_t i = 0; i < measurements.size(); ++i) {
      FunctionMeasurement& measured = measurements[i];
      measured.cost_drift = calibration_.Drift(watches_[i].entry_kind);
      measured.sample_weight = sampler_.weight();
      if (watches_[i].short_at == MonoTime()) continue;
      measured.sample_excess =
          can_sample_ ? calibration_.SampleExcess(watches_[i].entry_kind, sampler_) : Failure(can_sample_.error());
    }
    AddCallers(measurements);
    for (const std::string& note : finder_.NotesOnInlining()) Note(note);
  }

  std::string WhyNoFunctions() override {
    return notes_.empty() ? finder_.ExplainNoMatch() : ProbeTarget::WhyNoFunctions();
  }

 private:
  struct Probe {
    uint64_t address;
    uint32_t site;
  };
  // A process, for as long as it runs one program.
  struct Process {
    ProbedProcess code;
    uint32_t number;
    std::vector<Probe> probes;
    std::vector<ProbeLink> links;  // of the first so many probes
    std::vector<ProbeLink> samplers;
    std::set<std::pair<uint32_t, uint64_t>> return_addresses;  // with their function; those that were tried
    MonoTime whole_at = MonoNow();                             // when it was last seen with its main thread
  };
  struct Watch {
    const elf::FunctionMatch* match;
    elf::InstructionClass entry_kind;
    uint64_t timed = 0;
    MonoTime short_at{};  // when it was last seen to make short calls
    uint64_t untimed = 0;
  };

  bool OnHeld(int32_t pid) {
    const MonoTime began = MonoNow();
    const bool starts_processes = Admit(pid);
    // There is nothing to probe, and nothing more to come.
    if (pid == first_pid_ && !starts_processes && functions_.empty() && command_->threads() == 1) kill(pid, SIGKILL);
    tables_.control.held_ns += (MonoNow() - began).count();
    tables_.WriteControl();
    return starts_processes;
  }

  Result<> AddFunction(Process& process, const UserFunction& function) {
    const elf::FunctionMatch& match = *function.match;
    const uint32_t slot = std::ranges::find(watches_, &match, &Watch::match) - watches_.begin();
    if (slot == kProbeMaxFunctions) return Fail("only the first {} matching functions are probed", slot);
    if (match.managed && purpose_ == ProbePurpose::kSlowCalls) {
      return Fail("{} runs on its runtime's own tasks, which move between threads, and --slower-than follows a thread",
                  match.name);
    }
    bool has_other_exits = false;
    for (const auto& [start, plan] : function.plans) {
      for (const elf::ProbePoint& point : plan->points) PROFD_TRY(calibration_.Measure(point.kind));
      has_other_exits |= plan->has_other_exits;
    }
    // A return address can hold any instruction.
    for (const auto kind : {elf::InstructionClass::kStepped, elf::InstructionClass::kBranch}) {
      if (has_other_exits) PROFD_TRY(calibration_.Measure(kind));
    }
    if (slot == watches_.size()) {
      functions_.push_back({match.name, function.module, "uprobe", has_other_exits, match.indirect});
      watches_.push_back({&match, function.plans.begin()->second->points.front().kind});
      tables_.control.moving_stacks |= static_cast<uint64_t>(match.managed);
    }
    for (const auto& [start, plan] : function.plans) {
      for (const elf::ProbePoint& point : plan->points) {
        PROFD_TRY(AddProbe(process, slot, start + point.file_offset - plan->start, point));
      }
    }
    return {};
  }

  Result<> AddProbe(Process& process, uint32_t slot, uint64_t address, const elf::ProbePoint& point) {
    // Probes at one address share one trap.
    const bool first = std::ranges::count(process.probes, address, &Probe::address) == 0;
    const auto site = tables_.AddSite(slot, point.roles | (watches_[slot].match->managed ? kProbeMovingStacks : 0),
                                      first ? calibration_.Cost(point.kind) : Duration());
    PROFD_TRY(site);
    process.probes.push_back({address, *site});
    tables_.AddShadows(address, point);
    return {};
  }

  Result<> PutOn(Process& process) {
    while (process.links.size() < process.probes.size()) {
      const Probe& probe = process.probes[process.links.size()];
      auto link =
          process.code.AttachUprobe(tables_.user_probe(), probe.address, uint64_t{process.number} << 32 | probe.site);
      if (!link) return process.code.HasExited() ? Result<>() : Failure(link.error());
      process.links.push_back(std::move(*link));
      tables_.SetSiteAttached(probe.site);
    }
    return {};
  }

  static void TakeOff(Process& process) {
    process.samplers.clear();
    DetachAll(std::exchange(process.links, {}));
  }

  void Forget(Process& only_probed) {
    TakeOff(only_probed);
    only_probed.probes.clear();
    functions_.clear();
    watches_.clear();
  }

  void AddCallers(std::span<FunctionMeasurement> measurements) {
    for (Process* process : live_) process->code.Refresh();
    const auto callers = tables_.Callers();
    std::vector<CodeAddress> calls;
    for (const auto& [caller, count] : std::span(callers).first(std::min(callers.size(), kMostNamedCallers))) {
      calls.push_back({&processes_.at(caller.process).code, caller.frames[0] - 1});
    }
    const std::vector<std::string> names = NameFunctionsAt(calls);
    for (size_t i = 0; i < callers.size(); ++i) {
      const bool named = i < names.size() && !names[i].empty();
      measurements[callers[i].first.function].callers[named ? names[i] : "[unknown]"] += callers[i].second;
    }
  }

  // After a tail call, another function returns in this one's place. A return probe would see that, by changing the
  // return address on the stack, which kills programs that unwind their own stacks. A probe there changes nothing.
  void CatchOtherExits(std::span<const ProbeCounts> counts) {
    uint32_t leaking = 0;
    for (size_t i = 0; i < counts.size(); ++i) {
      const uint64_t untimed = counts[i].calls - counts[i].timed;
      if (functions_[i].has_other_exits && untimed > std::exchange(watches_[i].untimed, untimed)) leaking |= 1U << i;
    }
    if (leaking == 0) return;
    const MonoTime began = MonoNow();
    const auto callers = tables_.Callers();
    look_at_callers_at_ = began + (MonoNow() - began) * kLookAtCallersAfter;
    for (const auto& [caller, calls] : callers) {
      Process& process = processes_.at(caller.process);
      const uint64_t address = caller.frames[0];
      if ((leaking >> caller.function & 1) == 0 || process.links.empty()) continue;
      if (process.return_addresses.size() == kMostReturnAddresses) continue;
      if (!process.return_addresses.emplace(caller.function, address).second) continue;
      auto point = finder_.PointAt(process.code, address);
      if (!point) continue;
      point->roles = kProbeAfterCall;
      if (AddProbe(process, caller.function, address, *point) && !PutOn(process)) process.probes.pop_back();
    }
  }

  void StartSampling(Process& process) {
    if (!can_sample_ || process.probes.empty() || !process.samplers.empty()) return;
    can_sample_ = Assign(process.samplers, sampler_.OpenAll(process.code.pid()));
  }

  // Sampling slows the whole process, so it runs only while a function needs it.
  void ChooseSampled(std::span<const ProbeCounts> counts, MonoTime now) {
    uint64_t wanted = 0;
    for (size_t i = 0; i < counts.size(); ++i) {
      Watch& watch = watches_[i];
      const bool called = counts[i].timed > std::exchange(watch.timed, counts[i].timed);
      // Judged by all its calls: to sample only while the calls are short would bias the mean.
      if (called && TooShortForProbes(counts[i])) watch.short_at = now;
      if (now - watch.short_at < kSampleWhileCalled && can_sample_) wanted |= uint64_t{1} << i;
    }
    if (wanted == tables_.control.sampled_functions) return;
    for (Process* process : live_) {
      if (wanted != 0) StartSampling(*process);
    }
    tables_.control.sampled_functions = wanted;
    tables_.WriteControl();
    for (Process* process : live_) {
      if (wanted == 0) process->samplers.clear();
    }
  }

  ProbePurpose purpose_;
  int32_t first_pid_;
  std::optional<FollowedCommand> command_;
  UserFunctionFinder finder_;
  UprobeCalibration calibration_;
  ThreadSampler sampler_;
  Result<> can_sample_;
  bool attached_ = false;
  bool mentioned_ = false;
  std::vector<Watch> watches_;
  std::deque<Process> processes_;  // by number; those that have ended still name their callers
  std::vector<Process*> live_;
  MonoTime began_ = MonoNow();
  MonoTime refresh_at_;
  MonoTime look_at_callers_at_;
};

}  // namespace

Result<std::unique_ptr<ProbeTarget>> FindUserFunctions(const std::string& glob, int32_t pid, bool held,
                                                       ProbePurpose purpose) {
  auto tables = ProbeTables::Load(ProbeKind::kUprobe);
  PROFD_TRY(tables);
  auto command = TakeProcess(pid, held);
  PROFD_TRY(command);
  auto target = std::make_unique<UserTarget>(std::move(*tables), glob, pid, std::move(*command), purpose);
  if (held) return target;
  target->Admit(pid);
  if (target->functions().empty()) return Fail("{}", target->WhyNoFunctions());
  return target;
}

}  // namespace profd::func
