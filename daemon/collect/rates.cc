#include "daemon/collect/rates.h"

#include <algorithm>

#include "daemon/process/proc_files.h"
#include "daemon/sampler/memory_hooks.h"
#include "daemon/sampler/settings.h"
#include "profd/base/cgroup_mount.h"
#include "profd/base/log.h"

namespace profd::collect {
namespace {

constexpr Duration kGovernorPeriod = std::chrono::seconds(2);
constexpr std::chrono::minutes kLongestBurst{10};

bool MeetsScope(const std::string& cgroup, const sampler::Scope& scope) {
  const std::string asked = sampler::ScopePath(cgroup) + "/";
  return scope.cgroups.empty() || std::ranges::any_of(scope.cgroups, [&](const std::string& configured) {
           const std::string watched = sampler::ScopePath(configured) + "/";
           return asked.starts_with(watched) || watched.starts_with(asked);
         });
}

}  // namespace

Result<> Rates::StartBurst(const Burst& burst, MonoTime now) {
  if (!sampler_.event().IsClock()) return Fail("a burst needs a daemon that samples CPU time");
  PROFD_TRY(sampler::CheckFrequency(burst.frequency));
  if (burst.frequency <= options_.sampler.frequency) {
    return Fail("the daemon samples at {} Hz already; ask for a higher rate", options_.sampler.frequency);
  }
  if (burst.duration > kLongestBurst) return Fail("a burst lasts at most {} minutes", kLongestBurst.count());
  if (burst_) return Fail("a burst is running already, for {:.1f} s more", Seconds(burst_->until - now));
  if (burst.scope.pid != 0 && !process::ProcessExists(burst.scope.pid))
    return Fail("there is no process {}", burst.scope.pid);
  sampler::BurstFilter filter{.until = now + burst.duration, .pid = burst.scope.pid};
  if (!burst.scope.cgroups.empty()) {
    const Result<uint64_t> cgroup = CgroupId(burst.scope.cgroups.front());
    PROFD_TRY(cgroup);
    if (!MeetsScope(burst.scope.cgroups.front(), options_.sampler.scope)) {
      return Fail("the cgroup {} is outside the daemon's scope.cgroups", burst.scope.cgroups.front());
    }
    filter.cgroup = *cgroup;
  }
  PROFD_TRY(sampler_.SetBurst(burst.frequency, filter));
  burst_ = {burst.frequency, filter.until};
  return {};
}

void Rates::Update(Duration cpu, MonoTime now) {
  WatchForPageStorm(now);
  if (burst_) {
    last_.reset();  // a burst was asked for, and does not count against the limit
    if (now < burst_->until) return;
    burst_.reset();
    Apply();
  }
  if (last_ && now - last_->time < kGovernorPeriod) return;
  if (last_ && governor_.Account(cpu - last_->cpu, now - last_->time)) Apply();
  last_ = {cpu, now};
}

void Rates::WatchForPageStorm(MonoTime now) {
  if (options_.cpu_limit == 0 || now - storm_checked_ < std::chrono::seconds(1)) return;
  if (!storm_.Account(sampler::ReadPageTraffic(sampler_.programs()), now - std::exchange(storm_checked_, now))) return;
  const Result<> set = sampler::HookAllocations(sampler_.programs(), !storm_.raging());
  if (!set) WriteLog(LogLevel::kError, set.error().message);
}

void Rates::Apply() {
  const Result<> set = sampler_.SetRates(frequency(), governor_.Lower(sampler::WaitStacksPerSecond(options_.sampler)));
  if (!set) WriteLog(LogLevel::kError, set.error().message);
}

}  // namespace profd::collect
