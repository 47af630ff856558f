#include <algorithm>

#include "daemon/func/probe_request.h"
#include "daemon/func/probed_recording.h"
#include "daemon/sampler/skeleton.h"
#include "profd/base/units.h"

namespace profd::func {
namespace {

// A wait is certain to have its stack taken if it is this many times shorter than a slow call, or longer.
constexpr int kCertainWaitsInCall = 50;
constexpr Duration kLeastCertainWait = std::chrono::microseconds(100);

std::set<std::string> NotesOnCalls(const ProbeRequest& request, const AbiCallCounts& calls,
                                   const TimingReport& report) {
  const auto count = [](uint64_t number) { return FormatCount(static_cast<int64_t>(number)); };
  std::set<std::string> notes;
  notes.insert(fmt::format("This holds only slow calls: {} of {} calls of {} took longer than {}{}.", count(calls.slow),
                           count(calls.ended), request.glob, FormatDuration(request.slower_than),
                           calls.slow == 0
                               ? ""
                               : fmt::format(", {} in all and {} at most", FormatDuration(Duration(calls.slow_ns)),
                                             FormatDuration(Duration(calls.longest_ns)))));
  if (calls.begun > calls.ended) {
    notes.insert(fmt::format("Calls whose return was not seen are left out, however slow: there were {}.",
                             count(calls.begun - calls.ended)));
  }
  if (report.backed_off) {
    notes.insert(fmt::format("The probes backed off, and were on for {} of {}: --max-overhead 0 sees every call.",
                             FormatDuration(report.probed), FormatDuration(report.elapsed)));
  }
  for (const std::string& note : report.notes) notes.insert(fmt::format("Note: {}.", note));
  return notes;
}

}  // namespace

Result<Profile> RecordSlowCalls(const ProbeRequest& request) {
  const auto target = FindUserFunctions(request.glob, request.pid, request.held(), ProbePurpose::kSlowCalls);
  PROFD_TRY(target);
  collect::CollectorOptions options = request.collector;
  options.sampler.slow_call = request.slower_than;
  options.sampler.memory = false;
  options.sampler.certain_wait =
      std::clamp(request.slower_than / kCertainWaitsInCall, kLeastCertainWait, options.sampler.certain_wait);
  const auto recording = ProbedRecording::Start(options);
  PROFD_TRY(recording);
  const collector_bpf& programs = (*recording)->programs();
  PROFD_TRY((*target)->tables().PassOn(kAbiCallBegins, programs.progs.on_call_begin));
  PROFD_TRY((*target)->tables().PassOn(kAbiCallJumps, programs.progs.on_call_jump));
  PROFD_TRY((*target)->tables().PassOn(kAbiCallEnds, programs.progs.on_call_end));

  ProbeSession session(**target);
  PROFD_TRY(session.TurnOn());
  PROFD_TRY(request.on_probing());
  const Result<TimingReport> report = session.Run(request.limits, request.stop_fd);
  PROFD_TRY(report);
  const AbiCallCounts calls = programs.bss->call_counts;
  Profile profile = (*recording)->Finish(/*memory=*/false);
  // Whatever a slow call waits for, it is not work.
  for (Sample& sample : profile.EditSamples()) sample.key.idle = Idle::kNo;
  // Other events, and the details of a stall, would tell of threads whose time is not here.
  const Events all = std::exchange(profile.events, {});
  for (const Event& event : all.list()) {
    SampleKey key = all.KeyOf(event);
    key.idle = Idle::kNo;
    if ((kMoments | kStalls).Has(event.kind)) profile.events.Add(event, key);
  }
  profile.info.notes.merge(NotesOnCalls(request, calls, *report));
  return profile;
}

}  // namespace profd::func
