#include "profd/query/stack_path.h"

#include <fmt/format.h>

#include <ranges>

namespace profd {
namespace {

constexpr std::string_view kUnknownStep = "[unknown]";
constexpr std::string_view kSeveralThreads = "[other threads]";

}  // namespace

std::string PoolName(std::string_view thread) {
  std::string name;
  for (const char letter : thread) {
    const bool is_digit = letter >= '0' && letter <= '9';
    if (!is_digit || !name.ends_with('*')) name += is_digit ? '*' : letter;
  }
  return name;
}

void BuildPath(const Dictionary& names, const SampleKey& key, const PathOptions& options, std::vector<PathStep>& path) {
  path.clear();
  const Task task = names[key.task];
  const bool has_process = task.process != StringId::kEmpty || task.pid != 0;
  if (has_process) path.push_back({.kind = StepKind::kProcess, .task = key.task});
  if (options.threads && (has_process || task.thread != StringId::kEmpty)) {
    // A borrowed stack must not pass for the thread's own.
    const bool borrowed = key.lender != TaskId::kNone && names[key.lender].thread != task.thread;
    path.push_back({.kind = borrowed ? StepKind::kThreadPool : StepKind::kThread, .task = key.task});
  }
  for (const FrameId frame : std::views::reverse(names[key.stack])) path.push_back({.frame = frame});

  if (!options.wakers || key.waker == TaskId::kNone) return;
  path.push_back({.kind = StepKind::kWakerDivider});
  for (const FrameId frame : names[key.waker_stack]) path.push_back({.of_waker = true, .frame = frame});
  if (options.threads && names[key.waker].kind != TaskKind::kInterrupt) {
    path.push_back({.kind = StepKind::kThread, .of_waker = true, .task = key.waker});
  }
  path.push_back({.kind = StepKind::kProcess, .of_waker = true, .task = key.waker});
}

std::string StepName(const Dictionary& names, const PathStep& step, const PathOptions& options) {
  const auto or_unknown = [&](StringId id) { return std::string(id == StringId::kEmpty ? kUnknownStep : names[id]); };
  const Task task = names[step.task];
  switch (step.kind) {
    case StepKind::kWakerDivider:
      return "--";
    case StepKind::kProcess:
      return or_unknown(task.process);
    case StepKind::kThread:
      if (task.thread != StringId::kEmpty) return names.ThreadLabel(step.task);
      return std::string(task.tid == 0 ? kSeveralThreads : kUnknownStep);
    case StepKind::kThreadPool:
      return PoolName(names[task.thread]);
    case StepKind::kFrame:
      break;
  }
  const Frame frame = names[step.frame];
  if (!options.lines || frame.line == 0) return or_unknown(frame.function);
  const std::string_view file = names[frame.file];
  return fmt::format("{} ({}:{})", or_unknown(frame.function), file.substr(file.rfind('/') + 1), frame.line);
}

}  // namespace profd
