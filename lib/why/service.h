// What `why` knows of its subject, and the checks that it makes.
#pragma once

#include <string>
#include <vector>

#include "profd/why/stalls.h"
#include "profd/why/why.h"

namespace profd::why {

// The selected processes that run one command in one unit.
struct Service {
  std::string name;
  Parameters selector;  // narrows the question to it
  TaskKind kind = TaskKind::kUser;
  Duration life{};  // for how much of the range it was there
  std::vector<Sample> samples;
  std::vector<const Stall*> stalls;  // longest first
};

struct Evidence {
  const FetchProfile& fetch;
  const ProfileQuery& query;
  const Profile& profile;  // wall time in nanoseconds, with kernel work under its cause
  Duration span{};         // the longest life of a service
};

using Findings = std::vector<Finding>;

// Each adds what it finds of one service.
void CheckCpu(const Evidence& evidence, const Service& service, Findings& findings);
void CheckWaits(const Evidence& evidence, const Service& service, Findings& findings);
// Of all services.
void CheckCrashes(const Evidence& evidence, Findings& findings);
void CheckKills(const Evidence& evidence, Findings& findings);
void CheckGrowth(const Evidence& evidence, Findings& findings);

// Those of its samples that `wanted` accepts.
struct Share {
  std::vector<Sample> samples;
  Duration time{};
};
Share ShareOf(const Service& service, const std::function<bool(const SampleKey&)>& wanted);

// Whether it is long enough to be a finding by itself.
bool IsAlarming(const Stall& stall);
// Null if no wanted one is.
const Stall* WorstStall(const Service& service, const std::function<bool(const Stall&)>& wanted);

NextStep StepFor(const Service& service, std::string command, const Parameters& options);
double Ratio(Duration part, Duration whole);
// "12.0 s (20% of the time)", or "(3.0 threads on average)".
std::string DescribeTime(Duration time, const Service& service);

}  // namespace profd::why
