#include "tests/unit/reports/made_profile.h"

#include <fmt/format.h>

#include <random>
#include <vector>

#include "profd/base/text.h"

namespace profd::test {
namespace {

class RandomMaker {
 public:
  explicit RandomMaker(uint32_t seed) : random_(seed) {}

  Profile Make() {
    const WallTime start{Duration(Below(INT64_MAX / 4))};
    profile_.info = {.measure = Below(3) == 0 ? Measure{"page-faults", "count"} : Measure{},
                     .period = Below(kMs),
                     .range = {start, start + Span()},
                     .observed = Span(),
                     .resolution = Span(),
                     .gaps = {{start, start + Span()}, {start + Span(), start + Span()}},
                     .cpus = static_cast<int>(Below(256)),
                     .samples_lost = Below(100),
                     .idle_hidden = Span(),
                     .grain = {Below(3), Below(3), Below(3)},
                     .ids_dropped = Below(2) == 0};
    for (int64_t left = Below(40); left > 0; --left)
      profile_.Add(Key(), {Below(3), 1 + Below(int64_t{1} << 50), Below(3)});
    for (int64_t left = Below(8); left > 0; --left) {
      profile_.AddThread(AnyTask(),
                         {Span(), Span(), Span(), Span(), Below(9), Below(9), Below(9), {{"a-b", Below(9)}}});
    }
    return std::move(profile_);
  }

 private:
  int64_t Below(int64_t bound) { return static_cast<int64_t>(random_() % bound); }
  Duration Span() { return Duration(Below(int64_t{1} << 44)); }

  template <typename Enum>
  Enum Any() {
    return static_cast<Enum>(Below(kEnumNames<Enum>.size()));
  }

  StringId Name() {
    constexpr auto kNames = std::to_array<std::string_view>({"", "", "main", "kernel", "[kernel]", "[jit] x", "[vdso]",
                                                             "a;b 12", "x=1&y%20+", "line\nend", "größe", "#profd"});
    return profile_.names.Intern(kNames[Below(kNames.size())]);
  }

  TaskId AnyTask() {
    if (Below(4) == 0) return TaskId::kNone;
    Task task;
    SetLabels(kTaskLabels, task);
    return profile_.names.Intern(task);
  }

  void SetLabels(const auto& labels, auto& owner) {
    for (const auto& label : labels) {
      if (label.type == LabelType::kText) label.SetText(owner, Name());
      if (label.type == LabelType::kNumber) label.set(owner, Below(3) + label.unset);
      if (label.type == LabelType::kChoice) label.set(owner, Below(label.choices.size()));
    }
  }

  StackId AnyStack() {
    std::vector<FrameId> frames;
    for (int64_t left = Below(6); left > 0; --left) {
      const StringId module = Name();
      const auto kind = Any<FrameKind>();
      const StringId build_id = Name();
      const bool runtime = Below(4) == 0;
      for (int64_t inlined = Below(3); inlined >= 0; --inlined) {
        frames.push_back(
            profile_.names.Intern(Frame{Name(), module, Name(), static_cast<uint32_t>(Below(3)), kind, inlined > 0,
                                        false, runtime, build_id, static_cast<uint32_t>(Below(3))}));
      }
    }
    if (Below(2) == 0)
      frames.push_back(profile_.names.Intern(Frame{.function = profile_.names.Intern("x+0x10"), .unnamed = true}));
    return profile_.names.InternStack(frames);
  }

  SampleKey Key() {
    const std::array types = {profile_.info.measure.type(), SampleType::kRunnable, SampleType::kBlocked};
    SampleKey key{.task = AnyTask(),
                  .stack = AnyStack(),
                  .type = types[Below(3)],
                  .cause = AnyTask(),
                  .waker = AnyTask(),
                  .waker_stack = AnyStack()};
    SetLabels(kSampleLabels, key);
    return key;
  }

  std::mt19937_64 random_;
  Profile profile_;
};

std::string SpellLabels(const Dictionary& names, const auto& labels, const auto& owner) {
  std::string text = "<";
  for (const auto& label : labels) text += ValueOf(label, owner, names) + "|";
  return text + ">";
}

std::string Spell(const Dictionary& names, TaskId id) { return SpellLabels(names, kTaskLabels, names[id]); }

std::string Spell(const Dictionary& names, StackId stack) {
  std::string text;
  for (const FrameId id : names[stack]) {
    const Frame frame = names[id];
    text += fmt::format("({}|{}|{}|{} {} {} {} {} {}|{})", names[frame.function], names[frame.module],
                        names[frame.file], frame.line, NameOf(frame.kind), frame.inlined, frame.unnamed, frame.runtime,
                        frame.start_line, names[frame.build_id]);
  }
  return "<" + text + ">";
}

std::string Spell(const TimeRange& range) {
  return fmt::format("{}..{} ", range.start.time_since_epoch().count(), range.end.time_since_epoch().count());
}

}  // namespace

TaskId MadeProfile::MakeTask(const TaskSpec& spec) {
  return names.Intern(Task{.pid = spec.pid,
                           .tid = spec.tid,
                           .process = names.Intern(spec.process),
                           .thread = names.Intern(spec.thread),
                           .cgroup = names.Intern(spec.cgroup),
                           .unit = names.Intern(spec.unit),
                           .container = names.Intern(spec.container),
                           .kind = spec.kind});
}

StackId MadeProfile::MakeStack(std::string_view frames) {
  std::vector<FrameId> leaf_first;
  for (const std::string_view frame : Split(frames, ';')) {
    const size_t mark = frame.find('!');
    const std::string_view module = mark == std::string_view::npos ? "app" : frame.substr(0, mark);
    const bool in_kernel = module == "kernel" || module == "driver";
    const Frame code{.function = names.Intern(frame.substr(mark + 1)),
                     .module = names.Intern(module),
                     .kind = in_kernel ? FrameKind::kKernel : FrameKind::kUser};
    leaf_first.insert(leaf_first.begin(), frame.starts_with('[') ? names.InternMarker(frame) : names.Intern(code));
  }
  return names.InternStack(leaf_first);
}

void MadeProfile::Put(TaskId task, std::string_view frames, int64_t milliseconds, SampleKey key) {
  key.task = task;
  key.stack = MakeStack(frames);
  Add(key, {1, milliseconds * kMs});
}

void MadeProfile::PutWait(TaskId task, std::string_view frames, int64_t milliseconds, WaitReason reason) {
  Put(task, frames, milliseconds, {.type = SampleType::kBlocked, .reason = reason});
}

Profile RandomProfile(uint32_t seed) { return RandomMaker(seed).Make(); }

std::map<std::string, std::string> SpellOut(const Profile& profile) {
  const Dictionary& names = profile.names;
  const ProfileInfo& info = profile.info;
  std::map<std::string, std::string> out;
  out["info"] = fmt::format("{} {} {} {}{} {} {} {} {}", info.measure.name, info.measure.unit, info.period,
                            Spell(info.range), info.observed.count(), info.resolution.count(), info.cpus,
                            info.samples_lost, info.idle_hidden.count());
  out["resampling"] = fmt::format("{} {} {} {}", info.grain[0], info.grain[1], info.grain[2], info.ids_dropped);
  for (const TimeRange& gap : info.gaps) out["gaps"] += Spell(gap);
  for (const auto& [key, amount] : profile.samples()) {
    std::string& row =
        out[fmt::format("{}{} {}{}{}{}{}", Spell(names, key.task), Spell(names, key.stack), NameOf(key.type),
                        SpellLabels(names, kSampleLabels, key), Spell(names, key.cause), Spell(names, key.waker),
                        Spell(names, key.waker_stack))];
    for (const auto& field : kAmountFields) row += fmt::format("{};", amount.*field.member);
  }
  for (const auto& [task, totals] : profile.threads()) {
    out["thread order"] += Spell(names, task);
    std::string& row = out[Spell(names, task)];
    row +=
        fmt::format("{} {} {} {} {} {} {}", totals.cpu.count(), totals.kernel_cpu.count(), totals.runnable.count(),
                    totals.blocked.count(), totals.voluntary_switches, totals.involuntary_switches, totals.migrations);
    for (const auto& [event, count] : totals.counters) row += fmt::format(" {}={}", event, count);
  }
  return out;
}

}  // namespace profd::test
