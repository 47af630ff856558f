// Findings about running, and about waiting for a CPU.

#include <map>
#include <set>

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

bool IsCausedWork(const SampleKey& key) { return key.cause_kind != CauseKind::kNone && key.task == key.cause; }

void CheckHotCode(const Evidence& evidence, const Service& service, const Share& running, Findings& findings) {
  if (Ratio(running.time, service.life) < kBusy) return;
  const CallTally::Heaviest main = CallsOf(evidence.profile.names, running.samples).Main();
  std::string text = fmt::format("{} keeps {:.1f} CPUs busy.", service.name, Ratio(running.time, service.life));
  if (!main.function.empty()) {
    text += fmt::format(" {} of that is in {}.", FormatShare(main.time.count(), running.time.count()), main.function);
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

// Says who ran on the CPUs on which the service did, from a look at the whole machine.
void NameRival(const Evidence& evidence, const Service& service, const Share& running, Finding& finding) {
  ProfileQuery everyone{.since = evidence.query.since, .until = evidence.query.until, .with_stacks = false};
  std::set<int32_t> cpus;
  for (const Sample& sample : running.samples) cpus.insert(sample.key.cpu);
  cpus.erase(kNoCpu);
  if (!evidence.profile.info.ids_dropped && !cpus.empty() && std::ssize(cpus) < evidence.profile.info.cpus) {
    everyone.selection.labels["cpu"] = {fmt::to_string(fmt::join(cpus, ","))};
    finding.next.options.emplace_back("cpu", everyone.selection.labels["cpu"].front());
  }
  const Result<Profile> machine = evidence.fetch(everyone);
  if (!machine) return;
  std::map<std::string_view, Duration> commands;
  std::map<std::pair<std::string_view, int32_t>, Duration> processes;
  Duration all{};
  for (const auto& [key, amount] : machine->samples()) {
    const Task task = machine->names[key.task];
    commands[CommandOf(machine->names, task)] += Duration(amount.value);
    processes[{CommandOf(machine->names, task), task.pid}] += Duration(amount.value);
    all += Duration(amount.value);
  }
  const std::string_view own = CommandOf(evidence.profile.names, evidence.profile.names[service.samples[0].key.task]);
  commands[own] -= running.time;
  const auto [rival, time] = Longest(commands);
  const int available = everyone.selection.labels.empty() ? machine->info.cpus : static_cast<int>(cpus.size());
  if (time >= std::min(finding.time, running.time) / 4 && time > Duration()) {
    std::erase_if(processes, [&, name = rival](const auto& entry) { return entry.first.first != name; });
    if (const auto [process, most] = Longest(processes); rival != own && 2 * most > time) finding.pid = process.second;
    finding.text +=
        fmt::format(" {}{} had {} of the time on the CPUs that it ran on.", rival == own ? "Other runs of " : "",
                    Describe({.pid = finding.pid, .command = std::string(rival)}),
                    FormatShare(time.count(), std::max(all, available * service.life).count()));
  } else if (Ratio(running.time, available * service.life) > 1 - 2 * kStarved) {
    finding.text += fmt::format(" Its own threads fill the {} CPUs that it ran on.", available);
  } else {
    finding.text += " What had the CPUs is not among what was profiled.";
  }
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
    NameRival(evidence, service, running, finding);
  } else {
    finding.kind = "stalls";
    finding.text = fmt::format("{} waited {} for a CPU at {}.", service.name, FormatDuration(stall->length),
                               TimeOfDay(stall->start));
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
