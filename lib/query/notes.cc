#include "profd/query/notes.h"

#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>

#include "profd/base/calendar.h"
#include "profd/base/text.h"
#include "profd/base/units.h"

namespace profd {
namespace {

constexpr size_t kMostGapsListed = 3;
constexpr std::string_view kResampled =
    "were resampled: totals by process are exact, and small functions are estimates.";

void NoteGaps(const std::vector<TimeRange>& gaps, std::vector<std::string>& notes) {
  if (gaps.empty()) return;
  std::string note = "The daemon was paused or not running, or its history is gone, from ";
  for (size_t i = 0; i < std::min(gaps.size(), kMostGapsListed); ++i) {
    note.append(i == 0 ? "" : ", from ").append(FormatTimeRange(gaps[i]));
  }
  if (gaps.size() > kMostGapsListed) note += fmt::format(", and at {} more times", gaps.size() - kMostGapsListed);
  notes.push_back(note + ".");
}

}  // namespace

void SampleNotes::Add(const Profile& selected) {
  const Dictionary& names = selected.names;
  std::vector<FrameId> unreadable;
  for (size_t index = 0; index < names.frame_count(); ++index) {
    const Frame frame = names[static_cast<FrameId>(index)];
    if (frame.kind == FrameKind::kMarker && names[frame.function].starts_with(kNoScriptFramesPrefix)) {
      unreadable.push_back(static_cast<FrameId>(index));
    }
  }
  for (const auto& [key, amount] : selected.samples()) {
    std::erase_if(unreadable, [&, stack = key.stack](FrameId marker) {
      if (std::ranges::count(names[stack], marker) == 0) return false;
      const std::string_view problem = names[names[marker].function].substr(kNoScriptFramesPrefix.size());
      AddUnreadable(problem.substr(0, problem.rfind(']')));
      return true;
    });
    values_[Index(key.cause_kind)] += amount.value;
    if (key.quota != StringId::kEmpty) throttled_[std::string(selected.names[key.quota])] += amount.value;
  }
}

void SampleNotes::AddUnreadable(std::string_view problem) {
  if (unreadable_runtimes_.size() < kMostGapsListed) unreadable_runtimes_.emplace(problem);
}

std::vector<std::string> SampleNotes::Get(const ProfileInfo& info, const Selection& selection) const {
  std::vector<std::string> notes;
  if (!throttled_.empty()) {
    const auto& [quota, time] =
        *std::ranges::max_element(throttled_, {}, [](const auto& entry) { return entry.second; });
    notes.push_back(fmt::format("The CPU quota of the cgroup {} throttled threads for {}{}.", Printable(quota),
                                FormatValue(time, info.TimeMeasure()),
                                throttled_.size() == 1 ? "" : "; `top --by quota` lists the other quotas"));
  }
  for (const std::string& problem : unreadable_runtimes_) {
    notes.push_back(fmt::format("Some stacks have no script frames: {}.", Printable(problem)));
  }
  if (selection.charge == Charge::kCause) notes.push_back(CausesNote());
  return notes;
}

std::string SampleNotes::CausesNote() const {
  const int64_t known = values_[Index(CauseKind::kProcess)] + values_[Index(CauseKind::kCgroup)];
  const int64_t shared = values_[Index(CauseKind::kShared)];
  const int64_t unknown = values_[Index(CauseKind::kUnknown)];
  const int64_t queued = known + shared + unknown;
  if (queued == 0) return "The selection holds no queued kernel work to charge to a cause.";
  return fmt::format(
      "Of the queued kernel work in this selection, {} has a known cause, {} is shared by several processes, and {} is "
      "unknown and stays with its worker.",
      FormatShare(known, queued), FormatShare(shared, queued), FormatShare(unknown, queued));
}

std::string ResamplingNote(const ProfileInfo& info, TypeChoice choice) {
  int64_t grain = 0;
  for (size_t type = 0; type < kSampleTypes.size(); ++type) {
    if (Includes(choice, static_cast<SampleType>(type))) grain = std::max(grain, info.grain[type]);
  }
  if (grain == 0) return "";
  return fmt::format("Stacks with less than {} each {}",
                     FormatValue(grain, MeasureOf(info, choice).value_or(info.measure)), kResampled);
}

bool IsResamplingNote(std::string_view note) { return note.ends_with(kResampled); }

std::string DescribeCoverage(const ProfileInfo& info) {
  if (info.range == TimeRange{}) return "";
  const std::string windows = info.resolution > Duration{} && info.resolution < info.observed / 10 * 9
                                  ? fmt::format(", in windows of up to {}", FormatDuration(info.resolution))
                                  : "";
  return fmt::format("{} ({} observed{})", FormatTimeRange(info.range), FormatDuration(info.observed), windows);
}

std::string DescribeEnd(int64_t status) {
  const auto code = static_cast<int>(status);
  if (!WIFSIGNALED(code)) return fmt::format("exited with status {}", WEXITSTATUS(code));
  const char* name = sigabbrev_np(WTERMSIG(code));
  return name == nullptr ? fmt::format("was killed by signal {}", WTERMSIG(code))
                         : fmt::format("was killed by SIG{}", name);
}

void ForgetLeadingGap(ProfileInfo& info) {
  std::erase_if(info.gaps, [&](const TimeRange& gap) { return gap.start < info.range.start; });
}

std::vector<std::string> NotesOf(const ProfileInfo& info, TypeChoice choice) {
  std::vector<std::string> notes;
  NoteGaps(info.gaps, notes);
  if (info.samples_lost > 0) notes.push_back(fmt::format("{} samples were lost.", FormatCount(info.samples_lost)));
  if (std::string note = ResamplingNote(info, choice); !note.empty()) notes.push_back(std::move(note));
  notes.insert(notes.end(), info.notes.begin(), info.notes.end());
  if (info.idle_hidden > Duration{}) {
    notes.push_back(fmt::format("{} in which kernel threads had nothing to do is hidden: --idle shows it.",
                                FormatDuration(info.idle_hidden)));
  }
  return notes;
}

std::vector<std::string> SelectionNotes(const Profile& selected, const Selection& selection) {
  std::vector<std::string> notes = NotesOf(selected.info, selection.type);
  SampleNotes more;
  more.Add(selected);
  std::ranges::move(more.Get(selected.info, selection), std::back_inserter(notes));
  return notes;
}

}  // namespace profd
