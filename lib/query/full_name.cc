#include "profd/query/full_name.h"

#include <algorithm>

namespace profd {

FullName FullNameOf(const Label<Task>& label, const Task& task) {
  if (!label.IsSet(task)) return {};
  if (label.name == "container_name") return {task.pod_namespace, task.pod_name, task.container_name};
  if (label.name == "pod_name" || label.name == "workload") return {task.pod_namespace, label.Text(task)};
  return {label.Text(task)};
}

std::string Spell(const Dictionary& names, const FullName& name) {
  std::string text;
  for (const StringId part : name) {
    if (part != StringId::kEmpty) text.append(text.empty() ? "" : "/").append(names[part]);
  }
  return text;
}

// NOLINTBEGIN(bugprone-return-const-ref-from-parameter): labels are rows of a constant table
const Label<Task>& ShownLabel(const Label<Task>& label, const Task& task) {
  if (label.shown_as.empty()) return label;
  const Label<Task>& shown = *std::ranges::find(kTaskLabels, label.shown_as, &LabelTraits::name);
  return shown.IsSet(task) ? shown : label;
}
// NOLINTEND(bugprone-return-const-ref-from-parameter)

}  // namespace profd
