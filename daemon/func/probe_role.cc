#include "daemon/func/probe_role.h"

#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

#include "daemon/func/probe_request.h"
#include "profd/base/file.h"
#include "profd/base/units.h"
#include "profd/format/pprof.h"

namespace profd::func {
namespace {

Result<> SendToClient(ProbeMessage message, std::string_view text = {}) {
  return WriteAll(STDOUT_FILENO, "profctl", fmt::format("{}{}", static_cast<char>(message), text));
}

Result<std::string> TimeCalls(const ProbeRequest& request) {
  const auto target = request.target == "kernel"
                          ? FindKernelFunctions(request.glob)
                          : FindUserFunctions(request.glob, request.pid, request.held(), ProbePurpose::kTiming);
  PROFD_TRY(target);
  ProbeSession session(**target);
  PROFD_TRY(session.TurnOn());
  PROFD_TRY(request.on_probing());

  Result<TimingReport> report = session.Run(request.limits, request.stop_fd);
  PROFD_TRY(report);
  report->pattern = request.glob;
  return request.report == "json" ? TimingJson(*report) : TimingText(*report);
}

Result<std::string> Probe(std::span<char* const, kProbeArguments> arguments,
                          const Result<collect::CollectorOptions>& collector) {
  PROFD_TRY(collector);
  const auto pid = ParseDecimal<int32_t>(arguments[2]);
  const auto duration = ParseDecimal<int64_t>(arguments[3]);
  const auto percent = ParseDecimal<int32_t>(arguments[4]);
  const auto slower_than = ParseDecimal<int64_t>(arguments[5]);
  if (!pid || !duration || !percent || !slower_than) return Fail("{} is for profctl, of the same version", kProbeFlag);
  const ProbeRequest request{.glob = arguments[0],
                             .target = arguments[1],
                             .pid = *pid,
                             .limits = {Duration(*duration), *percent / 100.0},
                             .report = arguments[6],
                             .slower_than = Duration(*slower_than),
                             .collector = *collector,
                             .on_probing = [] { return SendToClient(ProbeMessage::kProbing); },
                             .stop_fd = STDIN_FILENO};
  if (request.report != "heap" && request.report != "slow") return TimeCalls(request);
  const Result<Profile> profile = request.report == "heap" ? RecordHeap(request) : RecordSlowCalls(request);
  PROFD_TRY(profile);
  return WritePprof(*profile);
}

// Each probe takes two descriptors.
void AllowManyProbes() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

}  // namespace

int RunProbe(std::span<char* const, kProbeArguments> arguments, const Result<collect::CollectorOptions>& collector) {
  std::signal(SIGPIPE, SIG_IGN);
  AllowManyProbes();
  const auto report = Probe(arguments, collector);
  const auto sent = report ? SendToClient(ProbeMessage::kReport, *report)
                           : SendToClient(ProbeMessage::kFailure, report.error().message);
  return report && sent ? 0 : 1;
}

}  // namespace profd::func
