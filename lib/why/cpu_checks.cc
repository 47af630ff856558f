// Findings about running, and about waiting for a CPU.

#include <map>

#include "lib/why/places.h"
#include "lib/why/service.h"
#include "profd/base/units.h"
#include "profd/query/grouping.h"

namespace profd::why {
namespace {

// Of a service's life, from which each is worth a finding.
constexpr double kBusy = 0.5;
constexpr double kStarved = 0.1;
constexpr double kThrottled = 0.05;
constexpr double kCausesWork = 0.1;
// Running is what a program is for, and a quota is an easy thing to lift.
constexpr double kRunningWeight = 0.4;
constexpr double kQuotaWeight = 2;

constexpr std::string_view kOutsideScope = "[outside the scope]";

bool IsCausedWork(const SampleKey& key) { return key.cause_kind != CauseKind::kNone && key.task == key.cause; }

void CheckHotCode(const Evidence& evidence, const Service& service, const Share& running, Findings& findings) {
  if (Ratio(running.time, service.life) < kBusy) return;
  const CallTally::Heaviest main = CallsOf(evidence.profile.names, running.samples).Main();
  std::string text = fmt::format("{} keeps {:.1f} CPUs busy.", service.name, Ratio(running.time, service.life));
  if (!main.function.empty()) {
    text += fmt::format(" {:.0f}% of that is in {}.", 100 * Ratio(main.time, running.time), main.function);
  }
  findings.push_back({.kind = "hot_code",
                      .text = text,
                      .function = main.function,
                      .time = running.time,
                      .weight = kRunningWeight * Ratio(running.time, evidence.span),
                      .next = {"top", service.selector}});
}

void CheckKernelWork(const Evidence& evidence, const Service& service, Findings& findings) {
  const Share work = ShareOf(service, [](const SampleKey& key) { return !IsWait(key.type) && IsCausedWork(key); });
  if (Ratio(work.time, service.life) < kCausesWork) return;
  std::map<std::string_view, Duration> functions;
  for (const auto& [key, amount] : work.samples) {
    functions[evidence.profile.names[key.work_function]] += Duration(amount.value);
  }
  const std::string function(Longest(functions).first);
  findings.push_back({.kind = "kernel_work",
                      .text = fmt::format("{} keeps the kernel's threads busy for {}{}{}.", service.name,
                                          DescribeTime(work.time, service), function.empty() ? "" : ", most of all",
                                          InFunction(function)),
                      .function = function,
                      .time = work.time,
                      .weight = Ratio(work.time, evidence.span),
                      .next = StepFor(service, "top", {{"charge", "cause"}})});
}

void CheckQuota(const Evidence& evidence, const Service& service, Findings& findings) {
  const Share held = ShareOf(service, [](const SampleKey& key) { return key.reason == WaitReason::kThrottled; });
  if (Ratio(held.time, service.life) < kThrottled) return;
  std::map<std::string_view, Duration> quotas;
  for (const auto& [key, amount] : held.samples) quotas[evidence.profile.names[key.quota]] += Duration(amount.value);
  findings.push_back({.kind = "quota",
                      .text = fmt::format("{} was throttled for {} by the CPU quota of {}.", service.name,
                                          DescribeTime(held.time, service), Longest(quotas).first),
                      .time = held.time,
                      .weight = kQuotaWeight * Ratio(held.time, evidence.span),
                      .next = StepFor(service, "top", {{"type", "runnable"}, {"by", "quota"}})});
}

// By who had the CPU when each wait ended.
void NameRival(const Dictionary& names, const Service& service, const Share& waits, Finding& finding) {
  std::map<std::string, Duration> commands;
  std::map<std::pair<std::string, int32_t>, Duration> processes;
  for (const auto& [key, amount] : waits.samples) {
    if (key.cause == TaskId::kNone || key.cause_kind != CauseKind::kNone) continue;
    const Who rival = WhoIs(names, key.cause);
    const bool is_own = rival.pid == names[key.task].pid && rival.command == CommandOf(names, names[key.task]);
    commands[is_own ? "" : rival.command] += Duration(amount.value);
    if (!is_own) processes[{rival.command, rival.pid}] += Duration(amount.value);
  }
  const auto [command, time] = Longest(commands);
  if (time < waits.time / 5) return;
  std::erase_if(processes, [&, name = command](const auto& entry) { return entry.first.first != name; });
  if (const auto [process, most] = Longest(processes); 2 * most > time) finding.pid = process.second;
  std::string rival = Describe({.pid = finding.pid, .command = command});
  if (command.empty()) rival = "its own threads";
  if (command == kOutsideScope) rival = "processes that are not profiled";
  if (command == service.name && finding.pid == 0) rival = "its own processes";
  finding.text += fmt::format(" {:.0f}% of that was behind {}.", 100 * Ratio(time, waits.time), rival);
}

void CheckStarving(const Evidence& evidence, const Service& service, const Share& running, Findings& findings) {
  const Share waits = ShareOf(service, [](const SampleKey& key) {
    return key.type == SampleType::kRunnable && key.reason != WaitReason::kThrottled;
  });
  const Stall* stall = WorstStall(service, [](const Stall& one) {
    return one.type == SampleType::kRunnable && one.reason != WaitReason::kThrottled;
  });
  const bool often = Ratio(waits.time, service.life) >= kStarved && waits.time > running.time / 4;
  if (!often && stall == nullptr) return;
  Finding finding{.kind = "cpus", .time = waits.time, .weight = Ratio(waits.time, evidence.span)};
  if (often) {
    finding.text = fmt::format("{} waited for a CPU for {}.", service.name, DescribeTime(waits.time, service));
    finding.next = {.command = "top", .options = {{"by", "command"}}, .whole_machine = true};
    NameRival(evidence.profile.names, service, waits, finding);
  } else {
    finding.kind = "stalls";
    finding.text =
        fmt::format("{} waited {} for a CPU at {}.", service.name, DescribeLength(*stall), TimeOfDay(stall->start));
    if (!stall->rivals.empty()) finding.text += fmt::format(" {}.", DescribeCause(*stall).front());
    finding.time = stall->length;
    finding.next = StepFor(service, "stalls", {{"type", "runnable"}});
  }
  findings.push_back(std::move(finding));
}

}  // namespace

void CheckCpu(const Evidence& evidence, const Service& service, Findings& findings) {
  const Share running = ShareOf(service, [](const SampleKey& key) { return !IsWait(key.type) && !IsCausedWork(key); });
  CheckHotCode(evidence, service, running, findings);
  if (service.kind != TaskKind::kUser) return;
  CheckKernelWork(evidence, service, findings);
  CheckQuota(evidence, service, findings);
  CheckStarving(evidence, service, running, findings);
}

}  // namespace profd::why
