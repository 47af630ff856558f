// What queries most often ask of a run of blocks, worked out beforehand in just the way that they would.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "profd/query/top.h"

namespace profd::history {

// The parts of a summary that answer a question.
struct SummaryNeed {
  bool sums = false;
  std::vector<GroupKey> keys;  // the tables by these
  TypeChoice type = TypeChoice::kWall;

  // None if a summary cannot answer it. `table` is what is asked for, if that is a table.
  static std::optional<SummaryNeed> Of(const Selection& selection, bool needs_stacks, const TopRequest* table);
  static SummaryNeed All();
};

struct Summary {
  Profile sums;  // by thread, type and reason, with every thread's totals
  // The tables are selected already, and so is this. It has the info, and what the table of wakers leaves out: the
  // parts of long waits that are yet to be settled with other blocks.
  Profile rest;
  std::map<std::pair<GroupKey, SampleType>, std::string> tables;  // for TopBuilder::AddSaved

  // None if it is damaged, or was saved under another name.
  static std::optional<Summary> Read(std::string_view bytes, std::string_view name, const SummaryNeed& need);
};

// Takes the blocks of a run in order: each both with and without its stacks, or a summary of it.
class SummaryBuilder {
 public:
  SummaryBuilder(size_t memory, size_t most_rows);

  // Each fails if the summary would be too large.
  Result<> AddSums(Profile without_stacks);
  Result<> AddStacks(Profile block);
  Result<> Add(Summary summary);

  std::string Finish(std::string_view name);

 private:
  Result<> AddOpenWaits(const Profile& from, std::span<const Sample> waits);

  size_t memory_;
  double magnitude_ = 0;
  Profile sums_;
  Profile open_waits_;
  std::map<std::pair<GroupKey, SampleType>, TopBuilder> tables_;
};

// Time that a later window may claim for its waker.
bool MayBeClaimed(const SampleKey& key);
// Of its samples, or of its threads' totals if those are wanted and are more.
double Magnitude(const Profile& profile, bool with_threads);
inline constexpr double kLargestTotal = 9e18;

}  // namespace profd::history
