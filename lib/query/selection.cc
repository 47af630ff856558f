#include "profd/query/selection.h"

#include <algorithm>

#include "lib/query/lending.h"
#include "lib/query/matching.h"
#include "lib/query/shortfall.h"
#include "profd/base/text.h"
#include "profd/query/stack_edits.h"

namespace profd {
namespace {

constexpr std::string_view kSharedWorkProcess = "[shared kernel work]";

// A sample that was moved already has its cause as its task.
bool MovesToCause(const SampleKey& key) {
  if (key.cause_kind == CauseKind::kShared) return key.task != key.cause;
  return (key.cause_kind == CauseKind::kProcess || key.cause_kind == CauseKind::kCgroup) &&
         key.cause != TaskId::kNone && key.task != key.cause;
}

void MoveToCause(Dictionary& names, SampleKey& key) {
  std::vector<FrameId> frames(names[key.stack].begin(), names[key.stack].end());
  const std::string_view pool = names[names[key.task].process];
  frames.insert(frames.end() - (names.IsTruncated(key.stack) ? 1 : 0),
                names.InternMarker(pool.starts_with('[') ? std::string(pool) : fmt::format("[{}]", pool)));
  key.stack = names.InternStack(frames);

  Task cause = names[key.cause];
  if (key.cause_kind == CauseKind::kShared) {
    const StringId name = names.Intern(kSharedWorkProcess);
    cause = {.process = name, .thread = name, .kind = TaskKind::kKernelThread};
  } else if (cause.process == StringId::kEmpty) {
    cause.process = cause.thread = names.Intern(fmt::format("[cgroup {}]", names[cause.cgroup]));
  }
  key.task = key.cause = names.Intern(cause);
}

// Whether the selection may keep something of this sample. Any kernel thread's time may turn out to be for a cause.
bool IsWanted(const Selection& selection, Matcher& matcher, const Dictionary& names, const SampleKey& key) {
  if (!Includes(selection, key.type)) return false;
  return matcher.MatchesTask(key) ||
         (selection.charge == Charge::kCause && (MovesToCause(key) || names[key.task].kind == TaskKind::kKernelThread));
}

bool IsWanted(const Selection& selection, Matcher& matcher, const Events& events, const Event& event) {
  if (!selection.events.Has(event.kind)) return false;
  if (event.kind == EventKind::kMomentsThinned) return true;
  const SampleKey key = events.KeyOf(event);
  if (kLives.Has(event.kind)) return matcher.MatchesTask(key.task);
  if (!Includes(selection.type, key.type)) return false;
  if (event.kind == EventKind::kStallsDropped) return matcher.MayMatch(key.task);
  return matcher.MatchesTask(key) && matcher.MatchesDetail(key);
}

// A long name matches all that begin alike, which the kernel has made one name.
void NoteCutNames(const Filters& filters, Profile& selected) {
  for (const auto& [label, texts, ranges] : filters.task) {
    for (const std::string& wanted : texts) {
      if (label->match != Match::kTaskName || wanted.size() <= kLongestTaskName) continue;
      const std::string cut = ValidUtf8(wanted.substr(0, kLongestTaskName));
      std::set<int32_t> ids;
      for (const ThreadRow& row : selected.threads()) {
        const Task task = selected.names[row.task];
        if (ValidUtf8(selected.names[label->Text(task)]) == cut)
          ids.insert(label->name == "thread" ? task.tid : task.pid);
      }
      if (ids.size() < 2 && !ids.contains(0)) continue;
      selected.info.notes.insert(
          fmt::format("The kernel keeps {} bytes of a name, so --{} {} matches every {} whose name begins with '{}'.",
                      kLongestTaskName, label->option, wanted, label->name, cut));
    }
  }
}

template <typename Wanted>
bool NamesALabel(const Selection& selection, const auto& labels, Wanted wanted) {
  return std::ranges::any_of(
      labels, [&](const LabelTraits& label) { return wanted(label) && selection.labels.contains(label.option); });
}

}  // namespace

Result<> AddLabelValue(Selection& selection, std::string_view option, std::string_view text) {
  PROFD_TRY(Filters::Of({.labels = {{std::string(option), {std::string(text)}}}}));
  selection.labels[std::string(option)].emplace_back(text);
  return {};
}

bool Includes(TypeChoice choice, SampleType type) {
  switch (choice) {
    case TypeChoice::kCpu:
      return type == SampleType::kCpu || type == SampleType::kEvent;
    case TypeChoice::kRunnable:
      return type == SampleType::kRunnable;
    case TypeChoice::kBlocked:
      return type == SampleType::kBlocked;
    case TypeChoice::kOffCpu:
      return IsWait(type);
    case TypeChoice::kMemory:
      return type == SampleType::kMemory;
    case TypeChoice::kWall:
      break;
  }
  return type == SampleType::kCpu || type == SampleType::kEvent || IsWait(type);
}

bool Includes(const Selection& selection, SampleType type) {
  return selection.with_samples &&
         (Includes(selection.type, type) || (selection.with_memory && type == SampleType::kMemory));
}

bool SplitsThreads(const Selection& selection) {
  return NamesALabel(selection, kSampleLabels, [](const LabelTraits&) { return true; }) || !selection.focus.empty() ||
         !selection.ignore.empty();
}

bool SelectsByIds(const Selection& selection) {
  const auto is_id = [](const LabelTraits& label) { return !label.survives_roll_up; };
  return NamesALabel(selection, kTaskLabels, is_id) || NamesALabel(selection, kSampleLabels, is_id);
}

Result<Measure> MeasureOf(const ProfileInfo& info, TypeChoice choice) {
  if (choice == TypeChoice::kCpu && info.measure != Measure{}) return info.measure;
  if (choice == TypeChoice::kMemory) return Measure{"memory", "bytes"};
  if (choice == TypeChoice::kWall && !info.measure.IsTime()) {
    return Fail("this profile counts {}, which cannot be added to waiting time: use --type cpu or --type offcpu",
                info.measure.name);
  }
  return info.TimeMeasure(std::string(NameOf(choice)));
}

std::string CgroupPath(std::string_view typed) {
  std::string path;
  for (const std::string_view part : Split(typed, '/')) {
    path.append("/").append(part);
    if (path == "/sys/fs/cgroup/unified") path.clear();
  }
  constexpr std::string_view kMountPoint = "/sys/fs/cgroup/";
  if ((path + "/").starts_with(kMountPoint)) path.erase(0, kMountPoint.size() - 1);
  return path.empty() ? "/" : path;
}

struct Selector::Compiled {
  Selection selection;
  Filters filters;
};

Selector::Selector(std::unique_ptr<Compiled> compiled) : compiled_(std::move(compiled)) {}
Selector::Selector(Selector&&) noexcept = default;
Selector& Selector::operator=(Selector&&) noexcept = default;
Selector::~Selector() = default;

Result<Selector> Selector::Create(Selection selection) {
  Result<Filters> filters = Filters::Of(selection);
  PROFD_TRY(filters);
  return Selector(std::make_unique<Compiled>(Compiled{std::move(selection), std::move(*filters)}));
}

void Selector::Gather(const Profile& from, Profile& into) const {
  MergeInfo(into.info, from.info);
  into.ForgetGauges();
  Matcher matcher(compiled_->filters, from.names);
  Importer import(from.names, into.names);
  for (const auto& [key, amount] : from.samples()) {
    if (IsWanted(compiled_->selection, matcher, from.names, key)) into.Add(Import(key, import), amount);
  }
  for (const ThreadRow& row : from.threads()) {
    if (compiled_->selection.with_samples && matcher.MatchesTask(row.task))
      into.AddThread(import(row.task), row.totals);
  }
  if (compiled_->selection.events.empty()) return;
  for (const Event& event : from.events.list()) {
    if (!IsWanted(compiled_->selection, matcher, from.events, event)) continue;
    into.events.Copy(from.events, event, [&](const SampleKey& key) { return Import(key, import); });
  }
}

void Selector::Apply(Profile& profile) const {
  const Selection& selection = compiled_->selection;
  Matcher matcher(compiled_->filters, profile.names);
  for (const ThreadRow& row : profile.TakeThreads()) {
    if (selection.with_samples && matcher.MatchesTask(row.task)) profile.AddThread(row.task, row.totals);
  }
  const auto is_wanted = [&](const Event& event) { return IsWanted(selection, matcher, profile.events, event); };
  if (!std::ranges::all_of(profile.events.list(), is_wanted)) {
    Events kept;
    for (const Event& event : profile.events.list()) {
      if (is_wanted(event)) kept.Copy(profile.events, event);
    }
    profile.events = std::move(kept);
  }
  std::vector<Sample>& samples = profile.EditSamples();
  std::erase_if(samples,
                [&](const Sample& sample) { return !IsWanted(selection, matcher, profile.names, sample.key); });
  for (auto& [key, amount] : samples) {
    if (selection.charge == Charge::kCause && key.cause_kind != CauseKind::kNone) continue;
    // A stack is shown only if a selected thread ran it.
    if (key.lender != TaskId::kNone && !matcher.MatchesTask(key.lender))
      key = AsUnsampled(profile.names, key.task, key.type);
  }
  AddShortfall(selection, profile);
  DivideUnsampled(profile.names, samples);

  for (auto& [key, amount] : samples) {
    if (selection.charge == Charge::kCause && MovesToCause(key)) MoveToCause(profile.names, key);
  }
  const bool hides_idle = !selection.include_idle && !selection.labels.contains("reason");
  std::erase_if(samples, [&](const Sample& sample) {
    if (selection.charge == Charge::kCause && !matcher.MatchesTask(sample.key)) return true;
    if (!matcher.MatchesDetail(sample.key)) return true;
    if (!hides_idle || sample.key.reason != WaitReason::kIdleKernelThread) return false;
    profile.info.idle_hidden += Duration(sample.amount.value) * (profile.info.in_microseconds ? 1000 : 1);
    return true;
  });
  if (!selection.native) HideRuntimeFrames(profile);

  NoteCutNames(compiled_->filters, profile);
  if (selection.with_samples && SelectsByIds(selection) && profile.info.ids_dropped) {
    profile.info.notes.emplace(
        "Part of this range has no pid, tid or CPU, so it cannot match: select by --comm or --thread.");
  }
}

Result<Profile> Select(const Profile& from, Selection selection) {
  const auto selector = Selector::Create(std::move(selection));
  PROFD_TRY(selector);
  Profile selected;
  selector->Gather(from, selected);
  selector->Apply(selected);
  return selected;
}

}  // namespace profd
