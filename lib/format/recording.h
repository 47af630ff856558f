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
inline constexpr std::string_view kWall = "wall";
inline constexpr std::string_view kCount = "count";

inline constexpr std::string_view kTypeLabel = "type";
inline constexpr std::string_view kReasonLabel = "reason";
inline constexpr std::string_view kContextLabel = "context";
inline constexpr std::string_view kCauseKindLabel = "cause_kind";
inline constexpr std::string_view kCpuLabel = "cpu";
inline constexpr std::string_view kWakerStackLabel = "waker_stack";
inline constexpr std::string_view kDefinesStackLabel = "defines_stack";
inline constexpr std::string_view kTaskKindLabel = "task_kind";

template <typename Owner, typename Value>
struct Field {
  std::string_view name;
  Value Owner::*member;
};

inline constexpr auto kSampleTexts = std::to_array<Field<SampleKey, StringId>>(
    {{"owner", &SampleKey::owner}, {"workqueue", &SampleKey::workqueue}, {"work_function", &SampleKey::work_function}});
// The name is the prefix of that task's labels.
inline constexpr auto kSampleTasks = std::to_array<Field<SampleKey, TaskId>>(
    {{"", &SampleKey::task}, {"cause_", &SampleKey::cause}, {"waker_", &SampleKey::waker}});
inline constexpr auto kTaskNumbers = std::to_array<Field<Task, int32_t>>({{"pid", &Task::pid}, {"tid", &Task::tid}});
inline constexpr auto kTaskTexts = std::to_array<Field<Task, StringId>>({{"process", &Task::process},
                                                                         {"thread", &Task::thread},
                                                                         {"start_function", &Task::start_function},
                                                                         {"cgroup", &Task::cgroup},
                                                                         {"unit", &Task::unit},
                                                                         {"container", &Task::container},
                                                                         {"pod", &Task::pod}});

// Sets the field of this name, if there is one.
template <typename Owner, typename Value, size_t N>
bool SetField(const std::array<Field<Owner, Value>, N>& fields, std::string_view name, Owner& owner, Value value) {
  for (const auto& field : fields) {
    if (field.name != name) continue;
    owner.*field.member = value;
    return true;
  }
  return false;
}

// Pyroscope takes no "-" in one.
std::string SampleTypeName(std::string_view name);

// A mapping's file name holds the kind and the module of its frames.
std::string MappingName(FrameKind kind, std::string_view module);
std::pair<FrameKind, std::string_view> ParseMappingName(std::string_view name);

// The comments that hold the info and the thread totals.
std::vector<std::string> WriteComments(const Profile& profile, bool thread_totals);
// Adds what the comments hold to `profile`. False if they are not a recording's.
Result<bool> ReadComments(const std::vector<std::string_view>& comments, Profile& profile);

}  // namespace profd::recording
