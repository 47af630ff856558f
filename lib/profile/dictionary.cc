#include "profd/profile/dictionary.h"

#include <fmt/format.h>

namespace profd {
namespace {

// Id 0 is the same in every dictionary, so it can also stand for "not copied yet".
template <typename Id, typename Copy>
Id CopyOnce(std::vector<Id>& copies, Id id, size_t count, Copy copy) {
  if (id == Id{}) return id;
  if (Index(id) >= copies.size()) copies.resize(count);
  if (copies[Index(id)] == Id{}) copies[Index(id)] = copy();
  return copies[Index(id)];
}

}  // namespace

FrameId Dictionary::InternMarker(std::string_view text) {
  return Intern(Frame{.function = Intern(text), .kind = FrameKind::kMarker});
}

FrameId Dictionary::InternTruncation(std::string_view reason) {
  return InternMarker(fmt::format("{}{}]", kTruncatedPrefix, reason));
}

size_t Dictionary::MemoryBytes() const {
  return strings_.MemoryBytes() + frames_.MemoryBytes() + stacks_.MemoryBytes() + tasks_.MemoryBytes();
}

bool Dictionary::IsTruncated(StackId stack) const {
  if (stack == StackId::kEmpty) return false;
  const Frame outermost = frames_[stacks_[stack].back()];
  return outermost.kind == FrameKind::kMarker && (*this)[outermost.function].starts_with(kTruncatedPrefix);
}

bool Dictionary::IsUnsampled(StackId stack) const {
  return stacks_[stack].size() == 1 && (*this)[frames_[stacks_[stack].front()].function] == kNotSampledFrame;
}

std::string Dictionary::ThreadLabel(TaskId id) const {
  const Task task = tasks_[id];
  if (task.start_function == StringId::kEmpty) return std::string((*this)[task.thread]);
  return fmt::format("{} ({})", (*this)[task.thread], (*this)[task.start_function]);
}

StringId Importer::operator()(StringId id) {
  return CopyOnce(strings_, id, from_.string_count(), [&] { return to_.Intern(from_[id]); });
}

FrameId Importer::operator()(FrameId id) {
  return CopyOnce(frames_, id, from_.frame_count(), [&] {
    Frame frame = from_[id];
    for (StringId* text : {&frame.function, &frame.module, &frame.file, &frame.build_id}) *text = (*this)(*text);
    return to_.Intern(frame);
  });
}

StackId Importer::operator()(StackId id) {
  return CopyOnce(stacks_, id, from_.stack_count(), [&] {
    scratch_.clear();
    for (const FrameId frame : from_[id]) scratch_.push_back((*this)(frame));
    return to_.InternStack(scratch_);
  });
}

TaskId Importer::operator()(TaskId id) {
  return CopyOnce(tasks_, id, from_.task_count(), [&] {
    Task task = from_[id];
    MapTexts(kTaskLabels, task, *this);
    return to_.Intern(task);
  });
}

}  // namespace profd
