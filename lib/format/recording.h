#pragma once

#include <array>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "profd/base/result.h"
#include "profd/profile/profile.h"

// What a recording adds to plain pprof, for both the writer and the reader. docs/formats.md defines it.
namespace profd::recording {

inline constexpr std::string_view kSamples = "samples";
inline constexpr std::string_view kWaitSamples = "wait_samples";
inline constexpr std::string_view kOffCpu = "off_cpu";
inline constexpr std::string_view kDelay = "delay";  // in place of kOffCpu, in a block profile
inline constexpr std::string_view kWall = "wall";
inline constexpr std::string_view kMemorySamples = "memory_samples";
// As in heap profiles, by which servers know a figure that is not to be summed over time.
inline constexpr std::string_view kInUse = "inuse_space";
inline constexpr std::string_view kSpace = "space";
inline constexpr std::string_view kBytes = "bytes";
inline constexpr std::string_view kCount = "count";

inline constexpr std::string_view kTypeLabel = "type";
inline constexpr std::string_view kWakerStackLabel = "waker_stack";
inline constexpr std::string_view kDefinesStackLabel = "defines_stack";

// The name is the prefix of that task's labels.
inline constexpr auto kSampleTasks = std::to_array<Field<SampleKey, TaskId>>({{"", &SampleKey::task},
                                                                              {"cause_", &SampleKey::cause},
                                                                              {"waker_", &SampleKey::waker},
                                                                              {"lender_", &SampleKey::lender}});
// An amount's other fields are labels, as a sample type of their own would show up in every viewer.
inline constexpr auto kAmountLabels = std::span(kAmountFields).subspan<2>();

// Sets the label of this name, if there is one, from whichever of `text` and `number` it takes.
template <typename Owner, size_t N>
void SetLabel(const std::array<Label<Owner>, N>& labels, std::string_view name, std::string_view text, int64_t number,
              Owner& owner, Dictionary& names) {
  const auto label = std::ranges::find(labels, name, &LabelTraits::name);
  if (label == labels.end()) return;
  if (label->type == LabelType::kText) label->SetText(owner, names.Intern(text));
  if (label->type == LabelType::kChoice) label->set(owner, label->ChoiceNamed(text));
  if (label->type == LabelType::kNumber) label->set(owner, static_cast<int32_t>(number));
}

// Sets the field of this name, if there is one.
template <typename Owner, typename Value>
bool SetField(const auto& fields, std::string_view name, Owner& owner, Value value) {
  for (const auto& field : fields) {
    if (field.name != name) continue;
    owner.*field.member = value;
    return true;
  }
  return false;
}

// Pyroscope takes no "-" in one.
std::string SampleTypeName(std::string_view name);

// What a mapping's file name says of its frames.
struct MappedCode {
  FrameKind kind = FrameKind::kUser;
  std::string_view module;
  bool runtime = false;
};
std::string MappingName(const MappedCode& code);
MappedCode ParseMappingName(std::string_view name);

// The comments that hold the info and the thread totals.
std::vector<std::string> WriteComments(const Profile& profile, bool thread_totals);
// Adds what the comments hold to `profile`. False if they are not a recording's.
Result<bool> ReadComments(const std::vector<std::string_view>& comments, Profile& profile);

}  // namespace profd::recording
