#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "profd/profile/profile.h"
#include "profd/query/selection.h"

namespace profd {

// "2026-03-01 14:05:00 to 14:06:00 (60.0 s observed, in windows of up to 10.0 s)", or "" for a file without times.
std::string DescribeCoverage(const ProfileInfo& info);

// "exited with status 1", or "was killed by SIGSEGV", for a status as wait(2) gives it.
std::string DescribeEnd(int64_t status);

// For a range that the user did not choose, where a young daemon is no news.
void ForgetLeadingGap(ProfileInfo& info);

// For tables that have a row for each thread or CPU, where `ids_dropped` is set.
inline constexpr std::string_view kIdsDroppedNote =
    "Some pids, tids and CPU numbers were dropped from this range: rows without them are sums by name.";

// What selected samples show beside any table: a quota that throttles, and how much kernel work has a known cause.
class SampleNotes {
 public:
  void Add(const Profile& selected);
  std::vector<std::string> Get(const ProfileInfo& info, const Selection& selection) const;

 private:
  friend class TopBuilder;  // which saves them

  void AddUnreadable(std::string_view problem);
  std::string CausesNote() const;

  std::array<int64_t, kEnumNames<CauseKind>.size()> values_{};
  std::map<std::string, int64_t> throttled_;
  std::set<std::string> unreadable_runtimes_;
};

// Empty if no stacks of that type were resampled.
std::string ResamplingNote(const ProfileInfo& info, TypeChoice choice);
bool IsResamplingNote(std::string_view note);

// What a reader of an answer must know, a sentence each: gaps, lost samples, resampling and hidden waits.
std::vector<std::string> NotesOf(const ProfileInfo& info, TypeChoice choice);
// Those, and its SampleNotes.
std::vector<std::string> SelectionNotes(const Profile& selected, const Selection& selection);

}  // namespace profd
