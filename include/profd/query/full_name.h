#pragma once

#include <array>
#include <string>

#include "profd/profile/dictionary.h"

namespace profd {

// A text label with those that make it unique, outermost first: two namespaces can each have a pod "web-0", and
// most pods have a container "app". All are empty if the label is.
using FullName = std::array<StringId, 3>;

FullName FullNameOf(const Label<Task>& label, const Task& task);
// "shop/web-0/app"
std::string Spell(const Dictionary& names, const FullName& name);

// The label that tables show for this one: its `shown_as` if the task has that.
const Label<Task>& ShownLabel(const Label<Task>& label, const Task& task);

}  // namespace profd
