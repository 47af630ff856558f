#include "daemon/func/uprobe_calibration.h"

#include <unistd.h>

namespace profd::func {
namespace {

using elf::InstructionClass;

constexpr int kShortLoopRounds = 32;
constexpr int kUnprobedCalls = 100;
constexpr Duration kExcessTrialLength = std::chrono::milliseconds(500);

// Every trial ends in a return.
InstructionClass TrialClass(InstructionClass kind) {
  return kind == InstructionClass::kReturn ? InstructionClass::kStepped : kind;
}

}  // namespace

UprobeCalibration::UprobeCalibration(ProbeTables& tables) : tables_(tables), self_(getpid()) {}
UprobeCalibration::~UprobeCalibration() { DetachAll(std::move(links_)); }

Result<> UprobeCalibration::Measure(InstructionClass kind) {
  kind = TrialClass(kind);
  if (trials_.contains(kind)) return {};
  const TrialFunction function = TrialFunctionFor(kind);
  Trial trial{function, kProbeMaxFunctions + static_cast<uint32_t>(kind)};
  const Duration unprobed = TypicalCallTime([&] {
    for (int i = 0; i < kUnprobedCalls; ++i) function.run(kShortLoopRounds);
  });
  trial.unprobed_loop_ns = static_cast<double>(unprobed.count()) / kUnprobedCalls;

  std::vector<ProbeLink> links;
  for (const uint32_t role : {kProbeEntry, kProbeReturn}) {
    const uint64_t address = role == kProbeEntry ? function.entry : function.exit;
    const auto site = tables_.AddSite(trial.slot, role, {});
    PROFD_TRY(site);
    PROFD_TRY(Assign(links.emplace_back(), self_.AttachUprobe(tables_.user_probe(), address, *site)));
  }
  tables_.AddShadows(function.entry, {.resumes_at = {function.second - function.entry}});
  tables_.AddShadows(function.exit, {});
  PROFD_TRY(Assign(trial.cost, MeasureCost(trial)));
  std::ranges::move(links, std::back_inserter(links_));
  trials_.emplace(kind, std::move(trial));
  return {};
}

Duration UprobeCalibration::Cost(InstructionClass kind) const {
  const auto trial = trials_.find(kind);
  if (trial != trials_.end()) return trial->second.cost.entry;
  const ProbeCost& stepped = trials_.at(InstructionClass::kStepped).cost;
  return kind == InstructionClass::kReturn ? stepped.exit : stepped.entry;
}

Result<ProbeCost> UprobeCalibration::MeasureCost(const Trial& trial) {
  return MeasureProbeCost(tables_, trial.slot, [&] { trial.function.run(1); });
}

const Result<double>& UprobeCalibration::Drift(InstructionClass kind) {
  Trial& trial = trials_.at(TrialClass(kind));
  if (!trial.drift) trial.drift = CostDrift(trial.cost, MeasureCost(trial));
  return *trial.drift;
}

const Result<Estimate>& UprobeCalibration::SampleExcess(InstructionClass kind, const ThreadSampler& sampler) {
  static const Result<Estimate> kNone = Estimate{};
  if (kind == InstructionClass::kReturn) return kNone;  // one hit is the whole call
  Trial& trial = trials_.at(kind);
  if (!trial.excess) trial.excess = MeasureExcess(trial, sampler);
  return *trial.excess;
}

Result<Estimate> UprobeCalibration::MeasureExcess(const Trial& trial, const ThreadSampler& sampler) {
  const Result<ProbeLink> samples = sampler.Open(gettid());
  PROFD_TRY(samples);
  tables_.WhileCounting(uint64_t{1} << trial.slot, [&] {
    for (const MonoTime end = MonoNow() + kExcessTrialLength; MonoNow() < end;) trial.function.run(kShortLoopRounds);
  });
  const ProbeCounts counts = tables_.Counts(trial.slot);
  if (counts.sampled_calls == 0) return Fail("the probes on profd's own test function did not fire");
  const Estimate sampled = SampledTime(counts, sampler.weight());
  return Estimate{sampled.mean_ns - trial.unprobed_loop_ns, sampled.error_ns};
}

}  // namespace profd::func
