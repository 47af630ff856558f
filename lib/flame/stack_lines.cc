#include "lib/flame/stack_lines.h"

#include <algorithm>

#include "lib/query/waits.h"
#include "profd/base/text.h"
#include "profd/query/stack_edits.h"

namespace profd {
namespace {

LabelKind KindOfFrame(FrameKind kind) {
  switch (kind) {
    case FrameKind::kKernel:
      return LabelKind::kKernel;
    case FrameKind::kJit:
      return LabelKind::kJit;
    case FrameKind::kScript:
      return LabelKind::kScript;
    case FrameKind::kMarker:
      return LabelKind::kMarker;
    case FrameKind::kUser:
      break;
  }
  return LabelKind::kUser;
}

BoxLabel LabelOf(const Dictionary& names, const PathStep& step, const PathOptions& options) {
  BoxLabel label{.name = Printable(StepName(names, step, options)), .kind = LabelKind::kTask};
  if (step.kind == StepKind::kFrame) {
    const Frame frame = names[step.frame];
    label.kind = KindOfFrame(frame.kind);
    label.inlined = frame.inlined;
    label.module = Printable(names[frame.module]);
  }
  if (step.of_waker || step.kind == StepKind::kWakerDivider) label.kind = LabelKind::kWaker;
  return label;
}

// Equal for steps that are sure to have the same label.
uint64_t StepIdentity(const PathStep& step) {
  const uint64_t id = step.kind == StepKind::kFrame ? Index(step.frame) : Index(step.task);
  return id << 16U | Index(step.kind) << 8U | Index(step.of_waker);
}

uint32_t SelfDepth(const Dictionary& names, const SampleKey& key, std::span<const PathStep> steps) {
  const size_t own_steps = std::ranges::find(steps, StepKind::kWakerDivider, &PathStep::kind) - steps.begin();
  return std::max<size_t>(1, own_steps - (key.stack == StackId::kEmpty ? 0 : SelfFrame(names, key)));
}

}  // namespace

StackLines::StackLines(const Profile& profile, const FlameOptions& options, const Profile* baseline) {
  Add(profile, options, false);
  if (baseline != nullptr) Add(*baseline, options, true);
  std::erase_if(lines_, [](const StackLine& line) { return line.amounts.value == 0 && line.amounts.before == 0; });
  std::ranges::sort(lines_, std::ranges::lexicographical_compare, &StackLine::labels);
}

void StackLines::Add(const Profile& profile, const FlameOptions& options, bool is_baseline) {
  const PathOptions path_options{.threads = options.threads, .lines = options.lines, .wakers = options.wakers};
  boost::unordered_flat_map<uint64_t, uint32_t> label_of_step;
  boost::unordered_flat_map<std::pair<uint64_t, TaskId>, std::vector<uint32_t>> top_rows;
  WaitJudge judge(profile.names);
  std::vector<PathStep> steps;
  std::vector<uint32_t> path;
  for (const Sample& sample : profile.samples()) {
    const int64_t value = options.count_samples ? sample.amount.samples : sample.amount.value;
    if (value <= 0) continue;
    BuildPath(profile.names, sample.key, path_options, steps);
    path.clear();
    const bool has_process = options.by && !steps.empty() && steps[0].kind == StepKind::kProcess;
    if (options.by) {
      const auto [entry, added] =
          top_rows.try_emplace({GroupIdentity(profile.names, sample.key, *options.by), sample.key.task});
      if (added) entry->second = TopRows(profile.names, sample.key, *options.by, has_process);
      path = entry->second;
    }
    const size_t added_rows = path.size() - (has_process ? 1 : 0);
    for (const PathStep& step : std::span(steps).subspan(has_process ? 1 : 0)) {
      const auto [entry, added] = label_of_step.try_emplace(StepIdentity(step));
      if (added) entry->second = Intern(LabelOf(profile.names, step, path_options));
      path.push_back(entry->second);
    }
    if (path.empty()) path.push_back(Intern({.name = "[unknown]", .kind = LabelKind::kMarker}));
    path.push_back(std::min(path.size(), added_rows + SelfDepth(profile.names, sample.key, steps)));

    const uint32_t id = paths_.Intern(path);
    lines_.resize(paths_.size());
    StackLine& line = lines_[id];
    line.labels = paths_[id].first(path.size() - 1);
    line.self_depth = path.back();
    (is_baseline ? line.amounts.before : line.amounts.value) += value;
    if (!is_baseline && IsWait(sample.key.type)) line.amounts.waiting += value;
    if (!is_baseline && !options.selection.include_idle && judge.IsIdle(sample.key)) line.amounts.idle += value;
  }
}

// What stands in place of the process: its group, and then its command unless the group names that.
std::vector<uint32_t> StackLines::TopRows(const Dictionary& names, const SampleKey& key, const Breakdown& by,
                                          bool has_process) {
  const Group group = GroupOf(names, key, by);
  const bool names_process = group.option == "command" || group.option == "comm" || group.option == "pid";
  std::vector<uint32_t> rows;
  if (has_process || !names_process) rows.push_back(Intern({.name = Printable(group.name), .kind = LabelKind::kTask}));
  if (has_process && !names_process)
    rows.push_back(Intern({.name = Printable(CommandOf(names, names[key.task])), .kind = LabelKind::kTask}));
  return rows;
}

uint32_t StackLines::Intern(BoxLabel label) {
  const std::string key = fmt::format("{} {} {}", NameOf(label.kind), label.inlined, label.name);
  const auto [entry, added] = label_ids_.try_emplace(key, labels_.size());
  if (added) {
    labels_.push_back(std::move(label));
  } else if (labels_[entry->second].module != label.module) {
    labels_[entry->second].module.clear();
  }
  return entry->second;
}

}  // namespace profd
