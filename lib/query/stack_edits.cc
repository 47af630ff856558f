#include "profd/query/stack_edits.h"

#include <algorithm>
#include <ranges>

#include "lib/query/waits.h"
#include "profd/base/memo.h"

namespace profd {
namespace {

template <typename Edit>
void EditStacks(Profile& profile, Edit edit) {
  Dictionary& names = profile.names;
  Memo<StackId, StackId> edited;
  std::vector<FrameId> frames;
  const auto edit_key = [&](SampleKey key) {
    for (StackId* stack : {&key.stack, &key.waker_stack}) {
      *stack = edited.Get(*stack, [&] {
        frames.assign(names[*stack].begin(), names[*stack].end());
        edit(frames);
        return std::ranges::equal(frames, names[*stack]) ? *stack : names.InternStack(frames);
      });
    }
    return key;
  };
  for (Sample& sample : profile.EditSamples()) sample.key = edit_key(sample.key);
  const Events events = std::exchange(profile.events, {});
  for (const Event& event : events.list()) profile.events.Copy(events, event, edit_key);
}

bool IsScript(const Frame& frame) { return frame.kind == FrameKind::kScript; }
bool IsRuntimesOwn(const Frame& frame) { return frame.runtime && !IsScript(frame); }

}  // namespace

void HideRuntimeFrames(Profile& profile) {
  const Dictionary& names = profile.names;
  const auto frame_of = [&](auto id) { return names[static_cast<FrameId>(id)]; };
  if (std::ranges::none_of(std::views::iota(size_t{0}, names.frame_count()), IsScript, frame_of)) return;
  EditStacks(profile, [&](std::vector<FrameId>& frames) {
    const auto innermost = std::ranges::find_if(frames, IsScript, frame_of);
    if (innermost == frames.end()) return;
    const auto outermost = std::ranges::find_if(frames.rbegin(), frames.rend(), IsScript, frame_of).base();
    frames.erase(std::ranges::remove_if(innermost, outermost, IsRuntimesOwn, frame_of).begin(), outermost);
  });
}

void DropStacks(Profile& profile) {
  for (auto& [key, amount] : profile.EditSamples()) key = {.task = key.task, .type = key.type, .reason = key.reason};
}

std::string_view FileOfOffset(std::string_view function) {
  const size_t plus = function.rfind("+0x");
  if (plus == std::string_view::npos) return {};
  return function.find_first_not_of("0123456789abcdef", plus + 3) == std::string_view::npos ? function.substr(0, plus)
                                                                                            : "";
}

void MergeUnnamedCode(Profile& profile, std::span<const std::string> files) {
  if (files.empty()) return;
  Dictionary& names = profile.names;
  Memo<FrameId, FrameId> merged;
  EditStacks(profile, [&](std::vector<FrameId>& frames) {
    size_t kept = 0;
    for (const FrameId id : frames) {
      const FrameId renamed = merged.Get(id, [&] {
        const Frame frame = names[id];
        const std::string_view file = FileOfOffset(names[frame.function]);
        if (std::ranges::find(files, file) == files.end()) return id;
        return names.Intern(Frame{.function = names.Intern(fmt::format("[unnamed code in {}]", file)),
                                  .module = frame.module,
                                  .kind = frame.kind});
      });
      if (renamed == id || kept == 0 || frames[kept - 1] != renamed) frames[kept++] = renamed;
    }
    frames.resize(kept);
  });
}

size_t SelfFrame(const Dictionary& names, const SampleKey& key) {
  const std::span<const FrameId> frames = names[key.stack];
  const auto frame_of = [&](FrameId id) { return names[id]; };
  if (IsWait(key.type)) return WaitSite(names, key.stack);
  if (key.type == SampleType::kMemory) return GrowthSite(names, key.stack);
  if (!names[frames.front()].runtime || std::ranges::none_of(frames, IsScript, frame_of)) return 0;
  return std::ranges::find_if_not(frames, IsRuntimesOwn, frame_of) - frames.begin();
}

}  // namespace profd
