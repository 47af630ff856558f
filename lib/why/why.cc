#include "profd/why/why.h"

#include <map>

#include "lib/api/json.h"
#include "lib/why/service.h"
#include "profd/base/text.h"
#include "profd/base/units.h"
#include "profd/query/grouping.h"

namespace profd {
namespace {

using why::Service;

constexpr size_t kMostFindings = 5;
// Among many services, one that is there only for a moment can be starved all its life and not matter.
constexpr double kLeastWeight = 0.02;

// Services are told apart by what a user can select them by.
class Services {
 public:
  Services(const Profile& profile, const Stalls& stalls) : names_(profile.names) {
    std::map<Service*, std::map<int32_t, std::map<int32_t, Duration>>> lives;  // by pid and tid
    for (const auto& [task, totals] : profile.threads()) {
      const Task labels = names_[task];
      lives[&Of(labels)][labels.pid][labels.tid] += totals.cpu + totals.runnable + totals.blocked;
      causes_[{labels.pid, labels.process}] = &Of(labels);
    }
    for (const auto& [service, processes] : lives) {
      for (const auto& [pid, threads] : processes) service->life += std::ranges::max(std::views::values(threads));
    }
    for (const Sample& sample : profile.samples()) {
      const Task task = names_[sample.key.task];
      // The cause of kernel work has no command of its own.
      const bool may_be_cause = task.pid != 0 && task.command == StringId::kEmpty;
      const auto cause = may_be_cause ? causes_.find({task.pid, task.process}) : causes_.end();
      (cause != causes_.end() ? *cause->second : Of(task)).samples.push_back(sample);
    }
    for (const Stall& stall : stalls.rows) {
      const auto found = services_.find({stall.who.command, stall.who.unit});
      if (found != services_.end()) found->second.stalls.push_back(&stall);
    }
    Name(profile.info.observed);
  }

  auto list() const { return std::views::values(services_); }

 private:
  using Key = std::pair<std::string, std::string>;  // command and unit

  Service& Of(const Task& task) {
    Service& service = services_[{std::string(CommandOf(names_, task)), std::string(names_[task.unit])}];
    service.kind = task.kind;
    return service;
  }

  void Name(Duration observed) {
    std::map<std::string_view, int> units;
    for (const auto& [key, service] : services_) ++units[key.first];
    for (auto& [key, service] : services_) {
      const auto& [command, unit] = key;
      service.life = service.life == Duration() ? observed : std::min(service.life, observed);
      service.name = command;
      if (services_.size() > 1) service.selector.emplace_back("command", command);
      if (units[command] == 1 || unit.empty()) continue;
      service.name += " in " + unit;
      service.selector.emplace_back("unit", unit);
    }
  }

  const Dictionary& names_;
  std::map<Key, Service> services_;
  std::map<std::pair<int32_t, StringId>, Service*> causes_;  // by pid and process
};

std::string Summary(const Profile& profile) {
  std::array<Duration, kSampleTypes.size()> times{};
  for (const auto& [key, amount] : profile.samples()) {
    if (key.idle != Idle::kYes) times[Index(key.type)] += Duration(amount.value);
  }
  return fmt::format("Its threads ran for {}, waited {} for a CPU, and were blocked for {} other than when idle.",
                     FormatDuration(times[Index(SampleType::kCpu)]),
                     FormatDuration(times[Index(SampleType::kRunnable)]),
                     FormatDuration(times[Index(SampleType::kBlocked)]));
}

}  // namespace

Result<Why> Diagnose(const FetchProfile& fetch, const ProfileQuery& query) {
  ProfileQuery sums = query;
  sums.selection.type = TypeChoice::kWall;
  sums.selection.charge = Charge::kCause;
  sums.selection.include_idle = false;
  sums.selection.events = sums.selection.events | EventKinds{EventKind::kEnd, EventKind::kOomKill};
  const Result<Profile> profile = fetch(sums);
  PROFD_TRY(profile);
  if (profile->info.measure != Measure{} || profile->info.in_microseconds) {
    return Fail("{}", profile->info.in_microseconds ? "there is too much to judge: select less, or a shorter range"
                                                    : "this is no profile of time: `top` shows what it counts");
  }
  sums.selection.charge = Charge::kTask;
  const Result<Stalls> stalls = FindStalls(fetch, sums);
  PROFD_TRY(stalls);

  Why answer{.info = profile->info};
  answer.info.idle_hidden = {};
  if (profile->samples().empty()) return answer;
  answer.summary = Summary(*profile);
  const Services services(*profile, *stalls);
  why::Evidence evidence{fetch, query, *profile};
  for (const Service& service : services.list()) evidence.span = std::max(evidence.span, service.life);
  for (const Service& service : services.list()) {
    if (service.samples.empty() || (why::Ratio(service.life, evidence.span) < kLeastWeight && service.stalls.empty()))
      continue;
    why::CheckCpu(evidence, service, answer.findings);
    why::CheckWaits(evidence, service, answer.findings);
  }
  why::CheckCrashes(evidence, answer.findings);
  why::CheckKills(evidence, answer.findings);
  why::CheckGrowth(evidence, answer.findings);
  std::ranges::stable_sort(answer.findings, std::greater(), &Finding::weight);
  if (answer.findings.size() > kMostFindings) answer.findings.resize(kMostFindings);
  return answer;
}

std::string CommandLineOf(const NextStep& step, const ProfileQuery& query) {
  Parameters options;
  const auto time = [](WallTime when) {
    return FormatLocalTime(when, WallNow() - when < std::chrono::hours(23) ? "%T" : "%F %T");
  };
  for (const auto& [name, value] : ToParameters({.selection = step.whole_machine ? Selection() : query.selection})) {
    const auto selector = std::ranges::find(Selectors(), name, &SelectorInfo::name);
    const bool replaced = std::ranges::count(step.options, name, &Parameters::value_type::first) != 0;
    if (selector == Selectors().end() || name == "type" || replaced) continue;
    options.emplace_back(name, selector->value_name.empty() ? "" : value);
  }
  options.insert(options.end(), step.options.begin(), step.options.end());
  if (std::ranges::count(step.options, "since", &Parameters::value_type::first) == 0) {
    if (query.since != WallTime()) options.emplace_back("since", time(query.since));
    if (query.until) options.emplace_back("until", time(*query.until));
  }
  std::string line = step.command;
  for (const auto& [name, value] : options)
    line += fmt::format(" --{}{}", name, value.empty() ? "" : " " + ShellWord(value));
  return line;
}

std::string WhyToJson(const Why& why, const ProfileQuery& query) {
  nlohmann::json report = CoverageJson(why.info);
  report["summary"] = why.summary;
  report["findings"] = nlohmann::json::array();
  for (const Finding& finding : why.findings) {
    report["findings"].push_back({{"kind", finding.kind},
                                  {"text", finding.text},
                                  {"function", finding.function},
                                  {"pid", finding.pid},
                                  {"time_us", Microseconds(finding.time)},
                                  {"weight", finding.weight},
                                  {"command", "profctl " + CommandLineOf(finding.next, query)}});
  }
  return DumpJson(report);
}

}  // namespace profd
