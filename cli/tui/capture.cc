#include "cli/tui/capture.h"

#include "cli/tui/owners.h"
#include "profd/query/notes.h"

namespace profd::cli::tui {
namespace {

constexpr size_t kMostStalls = 1000;

int64_t& PlaceOf(MachineTime& machine, const Dictionary& names, const SampleKey& key) {
  const TaskKind task = names[key.task].kind;
  if (key.context != Context::kTask || task == TaskKind::kInterrupt) return machine.interrupts;
  if (task == TaskKind::kKernelThread) return machine.kernel_threads;
  if (key.stack == StackId::kEmpty) return machine.not_sampled;
  const Frame leaf = names[names[key.stack].front()];
  if (leaf.kind == FrameKind::kKernel) return machine.kernel;
  return names[leaf.function] == kNotSampledFrame ? machine.not_sampled : machine.user;
}

void SplitMachineTime(Capture& capture) {
  const Profile& profile = capture.profile;
  for (const auto& [key, amount] : profile.samples()) {
    if (key.type != profile.info.measure.type()) continue;
    for (MachineTime* time : {&capture.machine, &capture.cpus[key.cpu]}) {
      PlaceOf(*time, profile.names, key) += amount.value * (profile.info.in_microseconds ? 1000 : 1);
    }
  }
}

Result<> FillReport(const FetchProfile& fetch, ProfileQuery query, Capture& capture) {
  const CaptureRequest::Report& report = *capture.request.report;
  query.selection = report.selection;
  if (report.why) PROFD_TRY(Assign(capture.why, Diagnose(fetch, query)));
  if (!report.why) PROFD_TRY(Assign(capture.stalls, FindStalls(fetch, query, {.limit = kMostStalls})));
  capture.profile.info = report.why ? capture.why.info : capture.stalls.info;
  return {};
}

}  // namespace

Result<SharedCapture> CaptureFromDaemon(const DaemonClient& daemon, const CaptureRequest& request) {
  ProfileQuery query{Everything(), std::max(request.until.value_or(WallNow()) - request.length, WallTime()),
                     request.until};
  query.selection.events = {};
  query.selection.with_memory = request.every_type;
  if (!request.every_type) query.selection.type = TypeChoice::kCpu;
  Capture capture{request};
  PROFD_TRY(request.report ? FillReport(std::bind_front(&DaemonClient::GetProfile, &daemon), query, capture)
                           : Assign(capture.profile, daemon.GetProfile(query)));
  if (!request.until) ForgetLeadingGap(capture.profile.info);
  PROFD_TRY(Assign(capture.status, daemon.GetStatus()));
  SplitMachineTime(capture);
  // A daemon that has another number for itself is in another pid namespace.
  if (request.every_type && daemon.Pid() == capture.status->pid) capture.owners = OwnersOf(capture.profile);
  return std::make_shared<const Capture>(std::move(capture));
}

SharedCapture CaptureOfFile(Profile profile) {
  Capture capture{{.every_type = true}, std::move(profile)};
  SplitMachineTime(capture);
  return std::make_shared<const Capture>(std::move(capture));
}

Result<SharedCapture> ReportOnFile(const Profile& file, const CaptureRequest& request) {
  Capture capture{request};
  PROFD_TRY(FillReport([&](const ProfileQuery& query) { return Select(file, query.selection); }, {}, capture));
  return std::make_shared<const Capture>(std::move(capture));
}

}  // namespace profd::cli::tui
