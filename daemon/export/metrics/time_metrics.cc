#include "daemon/export/metrics/time_metrics.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "profd/query/selection.h"

namespace profd::metrics {
namespace {

// The columns of the counters by label.
enum class Spent : uint8_t { kUser, kKernel, kKthread, kRunnable, kBlocked };
constexpr auto kModes = std::to_array<std::string_view>({"user", "kernel", "kthread"});
constexpr auto kStates = std::to_array<std::string_view>({"", "", "", "runnable", "blocked"});
static_assert(kEnumNames<CauseKind>.size() <= NamedCounters::kColumns);
static_assert(std::ranges::all_of(kTaskLabels, [](const Label<Task>& label) {
  return !label.reaches_metrics || label.type == LabelType::kText;
}));

// A series for each name and each column that has a name and any time.
void WriteColumns(Exposition& out, const NamedCounters& counters, std::string_view label, std::string_view column_label,
                  std::span<const std::string_view> columns) {
  for (const auto& [name, row] : counters.rows()) {
    for (size_t column = 0; column < columns.size(); ++column) {
      if (columns[column].empty() || row.columns[column].seconds() == 0) continue;
      out.Add(row.columns[column].seconds(), {{label, name}, {column_label, columns[column]}});
    }
  }
}

void WriteThreadTime(Exposition& out, const NamedCounters& counters, std::string_view label) {
  out.Counter(fmt::format("{}_cpu_seconds", label), fmt::format("CPU time by {}, from the scheduler.", label));
  WriteColumns(out, counters, label, "mode", kModes);
  out.Counter(fmt::format("{}_off_cpu_seconds", label),
              fmt::format("Time that threads waited for a CPU or were blocked, by {}, from the scheduler.", label));
  WriteColumns(out, counters, label, "state", kStates);
}

}  // namespace

void TimeMetrics::Add(const Profile& slice) {
  for (const ThreadRow& row : slice.threads()) AddThread(slice.names[row.task], row.totals);
  for (NamedCounters& counters : by_label_) counters.EndSlice(slice.names, slice.info.observed, max_names_);
  memory_.Add(slice, max_names_);
  observed_ += slice.info.observed;
}

void TimeMetrics::AddThread(const Task& task, const ThreadTotals& totals) {
  const auto add = [&](Spent spent, Duration time) {
    for (size_t i = 0; i < kTaskLabels.size(); ++i) {
      if (!kTaskLabels[i].reaches_metrics) continue;
      by_label_[i].Add(FullNameOf(kTaskLabels[i], task), Index(spent), time, spent < Spent::kRunnable);
    }
  };
  if (task.kind == TaskKind::kUser) {
    const Duration kernel = std::min(totals.kernel_cpu, totals.cpu);
    add(Spent::kUser, totals.cpu - kernel);
    add(Spent::kKernel, kernel);
  } else if (task.kind == TaskKind::kKernelThread) {
    add(Spent::kKthread, totals.cpu);
  }
  add(Spent::kRunnable, totals.runnable);
  add(Spent::kBlocked, totals.blocked);
}

void TimeMetrics::Revise(const Profile& window, bool settles) {
  // Selecting gives unsampled time the stacks of its peers, as in any other report.
  const Profile so_far = *Select(window, {.type = TypeChoice::kWall, .include_idle = true});
  std::array<double, kEnumNames<WaitReason>.size()> blocked{};
  std::array<double, kEnumNames<Context>.size()> contexts{};
  for (const auto& [key, amount] : so_far.samples()) {
    const Duration time(std::max<int64_t>(amount.value, 0));
    if (key.type == SampleType::kBlocked) {
      blocked[Index(key.reason == WaitReason::kNone ? WaitReason::kUnknown : key.reason)] += Seconds(time);
    }
    if (key.type != SampleType::kCpu) continue;
    contexts[Index(key.context)] += Seconds(time);
    modules_.Add({key.owner}, 0, time, true);
    if (key.cause_kind == CauseKind::kNone) continue;
    const bool known = key.cause_kind == CauseKind::kProcess || key.cause_kind == CauseKind::kCgroup;
    causes_.Add({known ? so_far.names[key.cause].unit : StringId::kEmpty}, Index(key.cause_kind), time, true);
  }
  for (size_t i = 0; i < blocked.size(); ++i) blocked_[i].Set(blocked[i], settles);
  for (size_t i = 0; i < contexts.size(); ++i) contexts_[i].Set(contexts[i], settles);
  for (NamedCounters* counters : {&modules_, &causes_}) {
    counters->EndSlice(so_far.names, so_far.info.observed, max_names_, settles);
  }
}

void TimeMetrics::Write(Exposition& out) const {
  out.Counter("observed_seconds", "Time spent collecting.").Add(Seconds(observed_));
  for (size_t i = 0; i < kTaskLabels.size(); ++i) {
    if (kTaskLabels[i].reaches_metrics) WriteThreadTime(out, by_label_[i], kTaskLabels[i].name);
  }

  out.Counter("blocked_seconds", "Time that threads were blocked, by reason, from samples.");
  for (size_t reason = 0; reason < blocked_.size(); ++reason) {
    if (blocked_[reason].seconds() > 0)
      out.Add(blocked_[reason].seconds(), {{"reason", kEnumNames<WaitReason>[reason]}});
  }
  out.Counter("interrupt_seconds", "CPU time in hard and soft interrupts.");
  for (const Context context : {Context::kSoftirq, Context::kHardirq}) {
    out.Add(contexts_[Index(context)].seconds(), {{"context", NameOf(context)}});
  }
  out.Counter("module_cpu_seconds", "CPU time by the kernel module or binary that owns it, from samples.");
  for (const auto& [name, row] : modules_.rows()) out.Add(row.columns[0].seconds(), {{"module", name}});
  out.Counter("kernel_work_seconds", "CPU time of queued kernel work, by the unit that caused it, from samples.");
  WriteColumns(out, causes_, "unit", "cause", kEnumNames<CauseKind>);

  memory_.Write(out);

  out.Gauge("metric_names", "Names that have series of their own. Past metrics.max_names, new ones count as other.");
  for (size_t i = 0; i < kTaskLabels.size(); ++i) {
    if (kTaskLabels[i].reaches_metrics) out.Add(by_label_[i].size(), {{"label", kTaskLabels[i].name}});
  }
  out.Add(modules_.size(), {{"label", "module"}});
}

}  // namespace profd::metrics
