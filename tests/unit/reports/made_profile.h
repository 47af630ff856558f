#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "profd/profile/profile.h"

namespace profd::test {

inline constexpr int64_t kMs = 1'000'000;

struct TaskSpec {
  int32_t pid = 0;
  int32_t tid = 0;
  std::string process;
  std::string thread;
  std::string cgroup;
  std::string unit;
  std::string container;
  TaskKind kind = TaskKind::kUser;
};

// A profile that a test writes out by hand.
struct MadeProfile : Profile {
  TaskId MakeTask(const TaskSpec& spec);
  // Outermost first, as "main;libc.so.6!read;kernel!vfs_read". The module is "app" unless it is given, and
  // "kernel" and "driver" are the kernel's.
  StackId MakeStack(std::string_view frames);
  // One sample of so many milliseconds.
  void Put(TaskId task, std::string_view frames, int64_t milliseconds, SampleKey key = {});
  void PutWait(TaskId task, std::string_view frames, int64_t milliseconds, WaitReason reason);
};

// Uses every field of Profile.
Profile RandomProfile(uint32_t seed);

// Each sample and thread spelled out without ids, so that profiles with different dictionaries compare.
std::map<std::string, std::string> SpellOut(const Profile& profile);

}  // namespace profd::test
