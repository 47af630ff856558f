#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "profd/profile/profile.h"
#include "profd/query/selection.h"

namespace profd {

struct ThreadSummary {
  int32_t pid = 0;  // 0, like the tid, for threads of one name in rolled-up history
  int32_t tid = 0;
  std::string process;
  std::string thread;
  std::string start_function;
  std::string command;
  std::string label;  // the thread's name with its start function
  TaskKind kind = TaskKind::kUser;
  ThreadTotals totals;                         // in the unit of ProfileInfo::TimeMeasure
  Duration idle{};                             // the part of totals.blocked in which it was waiting for work
  WaitReason main_reason = WaitReason::kNone;  // kNone if it never waited
};

// Those of a thread that has only this sample.
ThreadTotals TotalsOf(SampleType type, int64_t value);

// Where both are counted.
std::optional<double> InstructionsPerCycle(const ThreadTotals& totals);

// What to select for the thread table: the reasons need every wait, whatever type the user chose.
Selection ForThreads(Selection selection);

// One row per thread, under its latest name, with most time of the user's chosen type first. The profile was selected
// by ForThreads(selection). Where that splits threads, the rows are the whole threads that have a matching sample.
std::vector<ThreadSummary> SummariseThreads(const Profile& profile, const Selection& selection = {});

}  // namespace profd
