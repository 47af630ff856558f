#pragma once

#include <gmock/gmock.h>

#include "tests/support/daemon.h"

namespace profd::test {

inline constexpr int64_t kMebibyte = 1 << 20;

// Anonymous and shared, as /proc has it.
inline int64_t ResidentBytesOfProcess(pid_t pid) {
  const std::string status = ReadText("/proc/" + std::to_string(pid) + "/status");
  const auto kibibytes = [&](const std::string& field) {
    return std::stoll(status.substr(status.find(field) + field.size()));
  };
  return 1024 * (kibibytes("RssAnon:") + kibibytes("RssShmem:"));
}

inline Folded MemoryOf(const Daemon& daemon, pid_t pid) {
  return daemon.Dump({"--type", "memory", "--pid", std::to_string(pid)});
}

// Strides vary by a quarter, so 80 of them are off by 1.6%, and one more at the ends.
inline void ExpectGrowersMemory(const Daemon& daemon, pid_t pid) {
  const Folded held = MemoryOf(daemon, pid);
  EXPECT_NEAR(held.Total(), ResidentBytesOfProcess(pid), 4 * kMebibyte);
  EXPECT_NEAR(held.Under("keep_touched"), 120 * kMebibyte, 0.15 * 120 * kMebibyte) << held;
  for (const char* keeper : {"keep_populated", "keep_shared", "keep_huge", "keep_remapped", "keep_copies"}) {
    EXPECT_NEAR(held.Under(keeper), 40 * kMebibyte, 0.15 * 40 * kMebibyte) << keeper << " in " << held;
  }
  for (const char* giver : {"come_and_go", "discard", "be_copied"}) EXPECT_EQ(held.Under(giver), 0) << held;
}

}  // namespace profd::test
