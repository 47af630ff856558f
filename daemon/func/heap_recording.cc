#include <poll.h>

#include <algorithm>
#include <array>
#include <bit>
#include <csignal>

#include "daemon/func/allocator.h"
#include "daemon/func/followed_command.h"
#include "daemon/func/probe_request.h"
#include "daemon/func/probed_recording.h"
#include "daemon/func/uprobe_calibration.h"
#include "daemon/process/proc_files.h"
#include "daemon/sampler/skeleton.h"
#include "profd/base/file.h"
#include "profd/base/units.h"

namespace profd::func {
namespace {

constexpr int kHeapTickMs = 20;
// Samples of time are thrown away, but bring symbols and runtimes to light before the first allocation needs them.
constexpr int kHeapFrequency = 99;
// A call can be in progress on each thread when counting ends.
constexpr uint64_t kUnremarkableCalls = 64;
// A free that comes just as counting ends is rightly missed.
constexpr uint64_t kUnremarkableMisses = 2;
constexpr int64_t kUnremarkableGrowth = 4 * kMiB;

// 0 once the process has ended.
int64_t ResidentAnonymousBytes(int32_t pid) {
  const std::vector<int64_t> kib =
      process::StatusNumbers(ReadFile(fmt::format("/proc/{}/status", pid)).value_or(""), "RssAnon");
  return kib.empty() ? 0 : kib.front() * kKiB;
}

// Or a process that grows by other means than malloc would seem to have no leak.
void NoteOtherGrowth(Profile& profile, int64_t growth) {
  int64_t live = 0;
  for (const Sample& sample : profile.samples()) live += sample.amount.value;
  if (growth - live < std::max(live, kUnremarkableGrowth)) return;
  profile.info.notes.insert(fmt::format(
      "Resident memory grew by much more, {}. The rest came from mmap, a runtime's own heap or an inlined allocator, "
      "or is freed blocks that the allocator keeps: `--type memory` without `--heap` shows who took those pages.",
      FormatSize(growth)));
}

// The probes on one process's allocator, through each program that it runs.
class HeapProbes {
 public:
  HeapProbes(const ProbeRequest& request, ProbeTables& tables, const collector_bpf& programs)
      : request_(request), calibration_(tables), program_(programs.progs.on_allocator), heap_(programs.bss->heap) {}
  HeapProbes(const HeapProbes&) = delete;
  HeapProbes& operator=(const HeapProbes&) = delete;
  ~HeapProbes() { Detach(); }

  // For the program that the process runs now. Returns whether that may start another.
  bool Attach() {
    Detach();
    execs_ = heap_.execs;
    const ProbedProcess process(request_.pid);
    const Result<AllocatorPlan> plan = finder_.Find(process);
    attached_ = plan ? PutOn(process, *plan) : Failure(plan.error());
    return !plan || plan->starts_processes;
  }

  void Detach() { DetachAll(std::exchange(links_, {})); }
  const Result<>& attached() const { return attached_; }
  // Of resident memory, while allocations were counted.
  int64_t growth() const { return growth_; }

  // Until the time is up, the process ends, or profctl says so. Gives what a reader must know.
  Result<std::set<std::string>> Run(std::optional<FollowedCommand>& command) {
    std::array sources{pollfd{request_.stop_fd, POLLIN, 0}, pollfd{command ? command->fd() : -1, POLLIN, 0}};
    const ProbedProcess process(request_.pid);
    for (MonoTime whole_at = MonoNow(); sources[0].revents == 0 && heap_.full == 0 && !process.HasExited();) {
      poll(sources.data(), sources.size(), kHeapTickMs);
      if (command) command->Poll([&](int32_t pid) { return OnHeld(pid); });
      const MonoTime now = MonoNow();
      if (MissesFrees() || (!command && heap_.execs != execs_)) break;
      if (start_ && request_.limits.duration > Duration() && now - *start_ >= request_.limits.duration) break;
      if (!process.OutlivesMainThread()) whole_at = now;
      if (now - whole_at > kThreadsExitWithin) {
        notes_.insert("Counting ended when the main thread exited, as uprobes see no calls after that.");
        break;
      }
    }
    heap_.counting = 0;
    growth_ = ResidentAnonymousBytes(request_.pid) - resident_before_;
    PROFD_TRY(attached_);
    if (heap_.execs != execs_) {
      return Fail("process {} began a new program, which freed all that it had; record it again", request_.pid);
    }
    if (MissesFrees()) {
      return Fail(
          "process {} frees blocks without a call of free, so they would look like leaks: its allocator may be "
          "inlined by link-time optimisation; `--type memory` without `--heap` shows who grew it",
          request_.pid);
    }
    AddNotes();
    return notes_;
  }

 private:
  bool MissesFrees() const { return heap_.missed_frees > kUnremarkableMisses; }

  bool OnHeld(int32_t pid) {
    if (pid != request_.pid) {
      notes_.insert("The command started other processes, which are not recorded: -p records one of those.");
      return false;
    }
    const bool starts_processes = Attach();
    // There is nothing to probe, and nothing more to come.
    if (!attached_ && !starts_processes) kill(pid, SIGKILL);
    return starts_processes;
  }

  Result<> PutOn(const ProbedProcess& process, const AllocatorPlan& plan) {
    if (plan.points.empty()) {
      return Fail("found no malloc in {} or its libraries: it has none, or its symbols were stripped",
                  process.program());
    }
    for (const auto& [address, point] : plan.points) {
      PROFD_TRY(calibration_.Measure(point.kind));
      const AbiAllocatorProbe probe{static_cast<uint16_t>(point.entry), static_cast<uint16_t>(point.exit),
                                    static_cast<uint32_t>(calibration_.Cost(point.kind).count())};
      PROFD_TRY(Assign(links_.emplace_back(), process.AttachUprobe(program_, address, std::bit_cast<uint64_t>(probe))));
    }
    resident_before_ = ResidentAnonymousBytes(request_.pid);
    // Only now, so that no block is counted whose free would be missed.
    heap_.counting = 1;
    if (!start_) start_ = MonoNow();
    return {};
  }

  void AddNotes() {
    const auto count = [](uint64_t number) { return FormatCount(static_cast<int64_t>(number)); };
    const AbiHeap heap = heap_;
    notes_.insert(fmt::format(
        "These are live allocations, not resident pages: what was allocated during {} and not freed by the end. "
        "Probing {} allocations and their frees cost the process about {} of CPU time.",
        FormatDuration(MonoNow() - *start_), count(heap.calls), FormatDuration(Duration(heap.spent_ns))));
    if (heap.full != 0) {
      notes_.insert(fmt::format("Counting ended early, with no room for more blocks; the limit is {}.",
                                count(kAbiMostAllocations)));
    }
    if (heap.calls > heap.returns + kUnremarkableCalls) {
      notes_.insert(
          fmt::format("{} allocations are left out, as their return was not seen.", count(heap.calls - heap.returns)));
    }
  }

  const ProbeRequest& request_;
  AllocatorFinder finder_;
  UprobeCalibration calibration_;
  bpf_program* program_;
  AbiHeap& heap_;
  std::vector<ProbeLink> links_;
  Result<> attached_ = Fail("the command ended before its program was loaded");
  uint64_t execs_ = 0;  // when the probes were put on
  int64_t resident_before_ = 0;
  int64_t growth_ = 0;
  std::optional<MonoTime> start_;
  std::set<std::string> notes_;
};

}  // namespace

Result<Profile> RecordHeap(const ProbeRequest& request) {
  auto tables = ProbeTables::Load(ProbeKind::kUprobe);
  PROFD_TRY(tables);
  auto command = TakeProcess(request.pid, request.held());
  PROFD_TRY(command);
  collect::CollectorOptions options = request.collector;
  options.sampler.heap = true;
  options.sampler.memory = false;  // resident pages would be added to the blocks
  options.sampler.frequency = kHeapFrequency;
  const auto recording = ProbedRecording::Start(options);
  PROFD_TRY(recording);

  HeapProbes probes(request, *tables, (*recording)->programs());
  if (!request.held()) {
    probes.Attach();
    PROFD_TRY(probes.attached());
  }
  PROFD_TRY(request.on_probing());
  auto notes = probes.Run(*command);
  PROFD_TRY(notes);
  probes.Detach();
  Profile profile = (*recording)->Finish(/*memory=*/true);
  profile.TakeThreads();
  profile.events = {};
  profile.info.notes.merge(*notes);
  NoteOtherGrowth(profile, probes.growth());
  return profile;
}

}  // namespace profd::func
