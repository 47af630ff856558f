#include "profd/profile/reduce.h"

#include <algorithm>

#include "lib/profile/resample.h"
#include "profd/base/memo.h"

namespace profd {
namespace {

class DictionarySource final : public NameSource {
 public:
  explicit DictionarySource(const Dictionary& names) : names_(names) {}
  std::string_view operator[](StringId id) const override { return names_[id]; }
  Frame operator[](FrameId id) const override { return names_[id]; }
  std::span<const FrameId> operator[](StackId id) const override { return names_[id]; }
  Task operator[](TaskId id) const override { return names_[id]; }

 private:
  const Dictionary& names_;
};

// Copies each entry once, without the labels that are given up.
class Copier {
 public:
  Copier(const NameSource& from, const Reduction& reduction, Dictionary& to)
      : from_(from), reduction_(reduction), to_(to) {}

  StringId operator()(StringId id) {
    return strings_.Get(id, [&] { return to_.Intern(from_[id]); });
  }

  TaskId ThreadTask(TaskId id) {
    return thread_tasks_.Get(id, [&] { return CopyTask(id, reduction_.threads); });
  }

  // The stacks stay as they are, as most may never be needed.
  SampleKey CopyLabels(SampleKey key) {
    for (TaskId* task : {&key.task, &key.cause, &key.waker, &key.lender}) {
      *task = sample_tasks_.Get(*task, [&] { return CopyTask(*task, reduction_.samples); });
    }
    if (reduction_.samples > Loss::kNothing) DropIds(kSampleLabels, key);
    if (reduction_.samples >= Loss::kThreadNames) key.waited_ms = key.waited_until = 0;  // each is of one wait
    MapTexts(kSampleLabels, key,
             [&](StringId id) { return reduction_.samples == Loss::kAllNames ? StringId::kEmpty : (*this)(id); });
    return key;
  }

  SampleKey CopyWhole(SampleKey key) {
    for (TaskId* task : {&key.task, &key.cause, &key.waker, &key.lender}) {
      *task = event_tasks_.Get(*task, [&] { return CopyTask(*task, Loss::kNothing); });
    }
    MapTexts(kSampleLabels, key, *this);
    return CopyStacks(key);
  }

  SampleKey CopyStacks(SampleKey key) {
    for (StackId* stack : {&key.stack, &key.waker_stack}) {
      *stack = stacks_.Get(*stack, [&] {
        scratch_.clear();
        for (const FrameId frame : from_[*stack]) scratch_.push_back(CopyFrame(frame));
        return to_.InternStack(scratch_);
      });
    }
    return key;
  }

 private:
  FrameId CopyFrame(FrameId id) {
    return frames_.Get(id, [&] {
      Frame frame = from_[id];
      for (StringId* text : {&frame.function, &frame.module, &frame.file, &frame.build_id}) *text = (*this)(*text);
      return to_.Intern(frame);
    });
  }

  Loss LossOf(const Task& task, Loss loss) const {
    if (loss == Loss::kAllNames) return loss;
    if (reduction_.kept_pids.contains(task.pid)) return Loss::kNothing;
    const bool keeps_name = loss == Loss::kProcessNames && reduction_.kept_names.contains(from_[task.process]);
    return keeps_name ? Loss::kThreadNames : loss;
  }

  TaskId CopyTask(TaskId id, Loss loss) {
    if (id == TaskId::kNone) return id;
    const Task whole = from_[id];
    loss = LossOf(whole, loss);
    Task task = whole;
    if (loss >= Loss::kThreadIds) DropIds(kTaskLabels, task);
    if (loss == Loss::kThreadIds) task.pid = whole.pid;
    if (loss >= Loss::kThreadNames) task.thread = task.start_function = StringId::kEmpty;
    if (loss >= Loss::kProcessNames) {
      for (const Label<Task>& label : kTaskLabels) {
        if (label.type == LabelType::kText && (loss == Loss::kAllNames || !label.reaches_metrics)) label.Clear(task);
      }
      task.process = StringId::kEmpty;
      if (loss == Loss::kProcessNames) task.cgroup = whole.cgroup;
    }
    MapTexts(kTaskLabels, task, *this);
    if (loss >= Loss::kThreadNames) task.thread = to_.Intern(kOtherProcesses);
    if (loss >= Loss::kProcessNames) task.process = task.thread;
    return to_.Intern(task);
  }

  const NameSource& from_;
  const Reduction& reduction_;
  Dictionary& to_;
  Memo<StringId, StringId> strings_;
  Memo<FrameId, FrameId> frames_;
  Memo<StackId, StackId> stacks_;
  Memo<TaskId, TaskId> sample_tasks_;
  Memo<TaskId, TaskId> thread_tasks_;
  Memo<TaskId, TaskId> event_tasks_;
  std::vector<FrameId> scratch_;
};

bool IsNotSampled(const NameSource& names, StackId stack) {
  const std::span<const FrameId> frames = names[stack];
  return frames.empty() || names[names[frames.front()].function] == kNotSampledFrame;
}

// Returns the grains that merged some.
Grains AddResampled(const ProfileView& from, const Grains& grains, Copier& copier, Profile& to) {
  std::vector<Sample> samples;
  PositionIndex positions;
  // From the data, so that the same question gets the same answer.
  uint64_t seed = from.info.range.end.time_since_epoch().count() + from.samples.size();
  for (const Sample& sample : from.samples) {
    const SampleKey key = copier.CopyLabels(sample.key);
    const uint32_t position =
        positions.FindOrAdd(BytesHash()(key), [&](uint32_t known) { return samples[known].key == key; });
    if (position == samples.size()) samples.push_back({key, {}});
    samples[position].amount += sample.amount;
    seed += sample.amount.value;
  }
  positions = {};
  const Grains used = Resample(samples, grains, [&](StackId stack) { return IsNotSampled(from.names, stack); }, seed);
  for (const auto& [key, amount] : samples) to.Add(copier.CopyStacks(key), amount);
  return used;
}

}  // namespace

void AddReduced(const ProfileView& from, const Reduction& reduction, Profile& to) {
  ProfileInfo info = from.info;
  Copier copier(from.names, reduction, to.names);
  to.ForgetGauges();
  for (const ThreadRow& row : from.threads) to.AddThread(copier.ThreadTask(row.task), row.totals);
  if (reduction.grains == Grains{}) {
    for (const auto& [key, amount] : from.samples) to.Add(copier.CopyStacks(copier.CopyLabels(key)), amount);
  } else {
    std::ranges::transform(AddResampled(from, reduction.grains, copier, to), info.grain, info.grain.begin(),
                           std::ranges::max);
  }
  for (const Event& event : from.events.list()) {
    to.events.Copy(from.events, event, [&](const SampleKey& key) { return copier.CopyWhole(key); });
  }
  info.ids_dropped |= reduction.samples > Loss::kNothing;
  MergeInfo(to.info, info);
}

void AddReduced(const Profile& from, const Reduction& reduction, Profile& to) {
  AddReduced({from.info, DictionarySource(from.names), from.samples(), from.threads(), from.events}, reduction, to);
}

}  // namespace profd
